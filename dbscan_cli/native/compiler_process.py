"""Starts the compiler in a child process, and sends it requests.

numba reads its settings once per process and registers extensions globally. A separate process keeps our use of numba
from interfering with the caller's, and turns a compiler crash into an ordinary error.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import IO, Any

from dbscan_cli.errors import CompileError
from dbscan_cli.native.arguments import Signature
from dbscan_cli.threads import register_at_fork

READY = b"ready for requests\n"  # separates the answers from anything that Python printed while starting
SETTINGS = {
    "NUMBA_OPT": "0",  # each kernel is optimised once as a whole, so numba need not optimise every function in it
    "OPENBLAS_NUM_THREADS": "1",
}

_lock = threading.Lock()
_pipes: tuple[IO[bytes], IO[bytes]] | None = None  # to and from the running compiler


def compile_kernel(function: Callable[..., None], signature: Signature, symbol: str) -> bytes:
    """Returns an object file that defines `symbol`. The kernel must be at the top level of an importable module."""
    request = (function.__module__, function.__name__, signature, symbol)
    with _lock:
        answer = _ask(request)
        if answer is None:  # the process has not been started, or has exited after being idle
            _start()
            answer = _ask(request)
    if isinstance(answer, bytes):
        return answer
    raise CompileError(answer or "the compiler stopped without an answer")


def _start() -> None:
    global _pipes
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment |= SETTINGS | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    try:
        process = subprocess.Popen(
            [sys.executable or "python3", "-P", "-m", "dbscan_cli.native.compiler_main"],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except OSError as error:
        raise CompileError(str(error)) from error
    threading.Thread(target=process.wait, daemon=True).start()  # leaves no zombie
    assert process.stdin and process.stdout
    for line in process.stdout:
        if line.endswith(READY):
            break
    _pipes = process.stdin, process.stdout


def _ask(request: tuple[Any, ...]) -> bytes | str | None:
    """Sends one request. Returns machine code, an error message, or None if the process has exited."""
    global _pipes
    if _pipes is None:
        return None
    # The pipes are kept only after a full exchange, so that after Ctrl-C no request gets a stale reply.
    (requests, answers), _pipes = _pipes, None
    with suppress(EOFError, OSError, pickle.UnpicklingError), ExitStack() as closing:
        closing.enter_context(answers)
        closing.enter_context(requests)
        pickle.dump(request, requests)
        requests.flush()
        answer = pickle.load(answers)
        closing.pop_all()
        _pipes = requests, answers
        return answer
    return None


def _reset_in_child() -> None:
    global _lock, _pipes
    _lock, _pipes = threading.Lock(), None


register_at_fork(after_in_child=_reset_in_child)
