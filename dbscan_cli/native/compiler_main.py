"""The main loop of the compiler's child process, which `compiler_process.py` starts."""

import gc
import os
import sys
from multiprocessing.connection import Connection

_IDLE_SECONDS = 20  # requests come in bursts, and later ones reuse the helper functions already compiled


def _serve(connection: Connection) -> None:
    """Answers requests until the caller exits or sends none for a while."""
    gc.disable()  # numba makes millions of objects, and the process is short-lived
    while connection.poll(_IDLE_SECONDS):
        request = connection.recv()
        answer: bytes | str
        try:
            from dbscan_cli.native.compiler import compile_named  # here, so that a broken numba is reported

            answer = compile_named(*request)
        except Exception as error:
            answer = f"{type(error).__name__}: {error}"
        connection.send(answer)


if __name__ == "__main__":
    try:
        _serve(Connection(int(sys.argv[1])))
    finally:
        os._exit(0)  # skips freeing numba's objects one by one
