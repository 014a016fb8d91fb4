"""Runs the program's `main` in a fresh process that has its libraries imported already, which saves most of a test.

Such a process has pipes, a folder and an exit code like any other. SPAWN=1 starts the installed command instead.
Windows cannot fork, so there the command runs in the tests' own process, with real pipes as its standard streams.
"""

import multiprocessing
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, chdir, suppress
from subprocess import CompletedProcess
from unittest.mock import patch

import pyarrow as pa

_LIBRARIES = "pytest unittest.mock typer rich.table pyarrow.csv pyarrow.parquet pandas shapely pyproj"
_OURS = "__main__ cli.cluster cli.predict display.summary io.formats.csv"
if sys.platform != "win32":
    _context = multiprocessing.get_context("forkserver")
    _context.set_forkserver_preload([*_LIBRARIES.split(), *(f"dbscan_cli.{name}" for name in _OURS.split())])


def _be_the_command(arguments, folder, environment, pipes):
    from dbscan_cli.__main__ import main

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, pipe in enumerate(pipes):
        os.dup2(pipe.fileno(), descriptor)
        pipe.close()
    sys.argv, sys.stdin = arguments, os.fdopen(0)
    sys.stdout, sys.stderr = os.fdopen(1, "w"), os.fdopen(2, "w", buffering=1, errors="backslashreplace")
    sys.__stdin__, sys.__stdout__, sys.__stderr__ = sys.stdin, sys.stdout, sys.stderr
    main()


def _feed(pipe, data):
    with pipe, suppress(OSError), os.fdopen(pipe.fileno(), "wb", closefd=False) as file:
        file.write(data)


def _drain(pipe):
    with pipe, os.fdopen(pipe.fileno(), "rb", closefd=False) as file:
        return file.read()


def run_forked(arguments, stdin, folder, environment, timeout):
    (their_in, our_in), (our_out, their_out), (our_err, their_err) = (_context.Pipe(duplex=False) for _ in range(3))
    theirs = their_in, their_out, their_err
    process = _context.Process(target=_be_the_command, args=(arguments, folder, environment, theirs))
    # The first start also starts the server, which must load numpy as the command would.
    with patch.dict(os.environ, {**environment, "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}, clear=True):
        process.start()
    for pipe in theirs:
        pipe.close()
    with ThreadPoolExecutor(3) as threads:
        threads.submit(_feed, our_in, stdin)
        out, err = threads.submit(_drain, our_out), threads.submit(_drain, our_err)
        process.join(timeout)
        process.kill()
        return CompletedProcess(arguments, process.exitcode, out.result(), err.result())


def run_in_process(arguments, stdin, folder):
    from dbscan_cli.cli.app import run
    from dbscan_cli.io.columnar.geo_metadata import keep_geometry_types

    pipes = ((open(read, "rb"), open(write, "wb")) for read, write in (os.pipe() for _ in range(3)))  # noqa: PTH123, SIM115
    (their_in, our_in), (our_out, their_out), (our_err, their_err) = pipes
    with ThreadPoolExecutor(3) as threads, ExitStack() as stack:
        for descriptor, (name, pipe) in enumerate(
            {"stdin": their_in, "stdout": their_out, "stderr": their_err}.items()
        ):
            original = os.dup(descriptor)
            stack.callback(os.close, original)
            stack.callback(os.dup2, original, descriptor)
            with pipe:
                os.dup2(pipe.fileno(), descriptor)
            text = {"encoding": "utf-8", "errors": "backslashreplace", "newline": "\n", "closefd": False}
            stream = stack.enter_context(os.fdopen(descriptor, "w" if descriptor else "r", **text))
            stack.enter_context(patch.multiple(sys, **{name: stream, f"__{name}__": stream}))
        threads.submit(_feed, our_in, stdin)
        out, err = threads.submit(_drain, our_out), threads.submit(_drain, our_err)
        with chdir(folder), patch.object(sys, "argv", arguments):
            code = run(arguments[1:])
    with suppress(KeyError):  # a command may register this, and the next must start without it
        pa.unregister_extension_type("geoarrow.wkb")
    keep_geometry_types.cache_clear()
    return CompletedProcess(arguments, code, out.result(), err.result())
