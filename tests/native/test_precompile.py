"""The build compiles every kernel."""

import pkgutil
from importlib import import_module

from dbscan_cli import engine
from dbscan_cli.native.runtime import Kernel
from tools.precompile import kernel_calls


def test_the_build_reaches_every_kernel():
    modules = [import_module(each.name) for each in pkgutil.walk_packages(engine.__path__, "dbscan_cli.engine.")]
    functions = [value.function for module in modules for value in vars(module).values() if isinstance(value, Kernel)]
    assert {call[:2] for call in kernel_calls()} == {(function.__module__, function.__name__) for function in functions}
