"""The main loop of the compiler's child process, which `compiler_process.py` starts."""

import gc
import os
import pickle
import sys
from threading import Timer
from typing import BinaryIO

from dbscan_cli.native.compiler_process import READY

_IDLE_SECONDS = 20  # requests come in bursts, and later ones reuse the helper functions already compiled


def _serve(requests: BinaryIO, answers: BinaryIO) -> None:
    """Answers requests until the caller exits or sends none for a while."""
    gc.disable()  # numba makes millions of objects, and the process is short-lived
    answers.write(READY)
    while True:
        answers.flush()
        idle = Timer(_IDLE_SECONDS, os._exit, [0])
        idle.start()
        request = pickle.load(requests)
        idle.cancel()
        answer: bytes | str
        try:
            from dbscan_cli.native.compiler import compile_named  # here, so that a broken numba is reported

            answer = compile_named(*request)
        except Exception as error:
            answer = f"{type(error).__name__}: {error}"
        pickle.dump(answer, answers)


if __name__ == "__main__":
    try:
        pipe = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)  # what a library prints must not get into the answers
        _serve(sys.stdin.buffer, pipe)
    finally:
        os._exit(0)  # skips freeing numba's objects one by one
