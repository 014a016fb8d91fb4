"""Runs the compiler in a process of its own.

numba reads its settings once per process and keeps its extensions in global tables. Apart, the caller's numba and ours
cannot disturb each other, and a compiler that crashes is only an error.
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

_IDLE_SECONDS = 20  # kernels come in bursts, and share the functions that are already compiled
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
        if answer is None:  # there was no process yet, or it had left for lack of work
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
                [sys.executable or "python3", "-P", "-m", __name__, str(theirs.fileno())],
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
    """Returns machine code, the reason for a failure, or None if the process has gone."""
    global _connection
    # It is put back only after a whole exchange: after Ctrl-C, the next request must not get this one's answer.
    connection, _connection = _connection, None
    if connection is None:
        return None
    with suppress(EOFError, OSError):
        connection.send(request)
        answer = connection.recv()
        _connection = connection
        return answer
    return None


def _serve(connection: Connection) -> None:
    """Answers requests until the caller has gone or is quiet."""
    import gc

    gc.disable()  # numba makes millions of objects, and the process is short-lived
    while connection.poll(_IDLE_SECONDS):
        request = connection.recv()
        answer: bytes | str
        try:
            from dbscan_cli.native.compiler import compile_named

            answer = compile_named(*request)
        except Exception as error:
            answer = f"{type(error).__name__}: {error}"
        connection.send(answer)


def _reset_in_child() -> None:
    global _lock, _connection
    _lock, _connection = threading.Lock(), None


os.register_at_fork(after_in_child=_reset_in_child)

if __name__ == "__main__":
    try:
        _serve(Connection(int(sys.argv[1])))
    finally:
        os._exit(0)  # without freeing those objects one by one
