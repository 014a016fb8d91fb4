"""Compiles kernels to object files, and links those into a shared library, for this platform or another.

The linker is Zig's, which pip can install on every platform, so no C compiler is needed.
"""

import os
import platform
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from dbscan_cli.native import fingerprint


class Target(NamedTuple):
    system: str  # as in sys.platform
    llvm: str
    zig: str

    @property
    def levels(self):
        """The instruction levels to compile for. x86-64-v2 is left out, since the kernels gain little from it."""
        return ["baseline", "x86-64-v3", "x86-64-v4"] if self.llvm.startswith("x86_64") else ["baseline"]


# By the platform's tag in a wheel's name.
TARGETS = {
    "linux_x86_64": Target("linux", "x86_64-unknown-linux-gnu", "x86_64-linux-none"),
    "linux_aarch64": Target("linux", "aarch64-unknown-linux-gnu", "aarch64-linux-none"),
    "macosx_11_0_x86_64": Target("darwin", "x86_64-apple-macosx11.0", "x86_64-macos.11.0"),
    "macosx_11_0_arm64": Target("darwin", "arm64-apple-macosx11.0", "aarch64-macos.11.0"),
    "win_amd64": Target("win32", "x86_64-w64-windows-gnu", "x86_64-windows-gnu"),
    "win_arm64": Target("win32", "aarch64-w64-windows-gnu", "aarch64-windows-gnu"),
}
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path(__file__).parents[1] / ".cache", "dbscan-cli")


def host_tag():
    machine = platform.machine().lower()
    for tag, target in TARGETS.items():
        if target.system == sys.platform and tag.endswith(f"_{machine}"):
            return tag
    sys.exit(f"The engine cannot be built for {sys.platform} on {machine}, only for {', '.join(TARGETS)}.")


def object_files(module, name, signature, target, levels):
    """Returns the path of a kernel's object file for each level. Those that are not in the cache are compiled."""
    function = getattr(import_module(module), name).function
    symbol = fingerprint.symbol_of(function, signature)
    paths = {level: CACHE / f"{symbol}-{target.llvm}-{level}.o" for level in levels}
    if missing := [level for level, path in paths.items() if not path.exists()]:
        compiler = _import_compiler()
        code = compiler.to_llvm(function, signature)
        CACHE.mkdir(parents=True, exist_ok=True)
        for level in missing:
            unfinished = paths[level].with_suffix(f".{os.getpid()}")
            unfinished.write_bytes(compiler.to_object_file(code, symbol, target.llvm, level))
            unfinished.replace(paths[level])
    return paths


def _import_compiler():
    """Imports the compiler with our own settings for numba, which reads them only once."""
    for name in [name for name in os.environ if name.startswith("NUMBA_")]:
        del os.environ[name]
    os.environ["NUMBA_OPT"] = "0"  # each kernel is optimised once as a whole
    return import_module("dbscan_cli.native.compiler")


def link(objects, target, library):
    """Links a shared library, which appears whole or not at all.

    On Linux it names no C library. It finds `memset` and `pow` in the one that Python has loaded, glibc or musl.
    """
    options = ["-fno-compiler-rt"] if target.system == "linux" else ["-lc"]
    library.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=library.parent) as folder:
        unfinished = Path(folder, library.name)
        command = [sys.executable, "-m", "ziglang", "build-lib", "-dynamic", "-OReleaseFast", "-fstrip", *options]
        command += ["--name", library.stem, "-target", target.zig, f"-femit-bin={unfinished}", *objects]
        caches = dict.fromkeys(["ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"], str(CACHE / "zig"))
        subprocess.run(command, env=os.environ | caches, check=True)
        unfinished.replace(library)
