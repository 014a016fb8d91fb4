"""Builds a library of one kernel. In a checkout, `native/loader.py` runs this for a kernel that the build lacks."""

import pickle
import sys
from importlib import import_module

from dbscan_cli.native import fingerprint
from dbscan_cli.native.loader import host_level, library_path
from tools.toolchain import TARGETS, host_tag, link, object_files


def main(module, name, signature, symbol):
    function = getattr(import_module(module), name).function
    if symbol != fingerprint.symbol_of(function, signature):
        sys.exit("Its source has changed since it was imported.")
    # The build has seen this very source, so an installed copy would lack these argument types too.
    if library_path().exists() and fingerprint.of_function(function).encode() in library_path().read_bytes():
        sys.exit(f"Make `run_every_kernel` call it with {signature}, and run `python -m tools.precompile`.")
    target = TARGETS[host_tag()]
    link(object_files(module, name, signature, target, [host_level()]).values(), target, library_path(symbol))


if __name__ == "__main__":
    main(*pickle.load(sys.stdin.buffer))
