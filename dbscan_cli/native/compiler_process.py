"""Starts the compiler in a child process, and sends it requests.

numba reads its settings once per process and registers extensions globally. A separate process keeps our use of numba
from interfering with the caller's, and turns a compiler crash into an ordinary error.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any

from dbscan_cli.errors import CompileError
from dbscan_cli.native.arguments import Signature

_SETTINGS = {
    "NUMBA_OPT": "0",  # each kernel is optimised once as a whole, so numba need not optimise every function in it
    "OPENBLAS_NUM_THREADS": "1",
}

_lock = threading.Lock()
_connection: Connection | None = None


def compile_kernel(function: Callable[..., None], signature: Signature, symbol: str) -> bytes:
    """Returns an object file that defines `symbol`. The kernel must be at the top level of an importable module."""
    request = (function.__module__, function.__name__, signature, symbol)
    with _lock:
        answer = None if _connection is None else _ask(request)
        if answer is None:  # the process has not been started, or has exited after being idle
            _start()
            answer = _ask(request)
    if isinstance(answer, bytes):
        return answer
    raise CompileError(answer or "the compiler stopped without an answer")


def _start() -> None:
    global _connection
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment |= _SETTINGS | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    ours, theirs = Pipe()
    with theirs:
        try:
            process = subprocess.Popen(
                [sys.executable or "python3", "-P", "-m", "dbscan_cli.native.compiler_main", str(theirs.fileno())],
                env=environment,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
        except OSError as error:
            raise CompileError(str(error)) from error
    threading.Thread(target=process.wait, daemon=True).start()  # leaves no zombie
    _connection = ours


def _ask(request: tuple[Any, ...]) -> bytes | str | None:
    """Sends one request. Returns machine code, an error message, or None if the process has exited."""
    global _connection
    # The connection is restored only after a full exchange, so that after Ctrl-C no request gets a stale reply.
    connection, _connection = _connection, None
    if connection is None:
        return None
    with suppress(EOFError, OSError):
        connection.send(request)
        answer = connection.recv()
        _connection = connection
        return answer
    return None


def _reset_in_child() -> None:
    global _lock, _connection
    _lock, _connection = threading.Lock(), None


os.register_at_fork(after_in_child=_reset_in_child)
