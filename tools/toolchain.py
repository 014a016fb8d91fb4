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
    linker: str  # the linker's name for it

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
    "win_amd64": Target("win32", "x86_64-pc-windows-msvc", "x64"),
    "win_arm64": Target("win32", "aarch64-pc-windows-msvc", "arm64"),
}
# What kernels may call in Windows' own libraries.
_WINDOWS_IMPORTS = {
    "ntdll": "__chkstk",
    "ucrtbase": "memset memcpy memmove asin acos atan atan2 sin cos tanh exp exp2 log log2 log1p pow floor ceil trunc",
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
    """Links a shared library, which appears whole or not at all."""
    library.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=library.parent) as folder:
        unfinished = Path(folder, library.name)
        (_link_windows if target.system == "win32" else _link_posix)(objects, target, unfinished)
        unfinished.replace(library)


def _link_posix(objects, target, library):
    """On Linux the library names no C library: it finds `pow` in the one that Python has loaded, glibc or musl."""
    options = ["-dynamic", "-OReleaseFast", "-fstrip", "-fno-compiler-rt", "--name", library.stem]
    _zig("build-lib", *options, "-target", target.linker, f"-femit-bin={library}", *objects)


def _link_windows(objects, target, library):
    machine, imports = f"-machine:{target.linker}", []
    for name, functions in _WINDOWS_IMPORTS.items():
        definition = library.with_name(f"{name}.def")
        definition.write_text("\n".join([f"LIBRARY {name}.dll", "EXPORTS", *functions.split()]))
        imports.append(definition.with_suffix(".lib"))
        _zig("lld-link", machine, f"-def:{definition}", f"-out:{imports[-1]}")
    # Code that uses floating point refers to `_fltused`, but never reads it.
    options = ["-dll", "-noentry", "-nodefaultlib", "-alternatename:_fltused=__ImageBase"]
    _zig("lld-link", machine, *options, f"-out:{library}", *objects, *imports)


def _zig(*arguments):
    caches = dict.fromkeys(["ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"], str(CACHE / "zig"))
    subprocess.run([sys.executable, "-m", "ziglang", *arguments], env=os.environ | caches, check=True)
