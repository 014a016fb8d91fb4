"""The build compiles every kernel, and a processor gets only code that it can run."""

import pkgutil
import runpy
from importlib import import_module

import pytest
from command import ROOT

from dbscan_cli import engine
from dbscan_cli.native import loader
from dbscan_cli.native.runtime import Kernel


def test_the_build_reaches_every_kernel():
    modules = [import_module(each.name) for each in pkgutil.walk_packages(engine.__path__, "dbscan_cli.engine.")]
    functions = [value.function for module in modules for value in vars(module).values() if isinstance(value, Kernel)]
    calls = runpy.run_path(str(ROOT / "tools" / "precompile.py"))["kernel_calls"]()
    assert {call[:2] for call in calls} == {(function.__module__, function.__name__) for function in functions}


@pytest.mark.parametrize(
    ("missing", "cpu"), [(None, "x86-64-v4"), ("avx512vl", "x86-64-v3"), ("bmi2", "x86-64"), ("avx2", "x86-64")]
)
def test_a_processor_that_lacks_a_feature_gets_an_older_level(monkeypatch, missing, cpu):
    monkeypatch.setattr(loader, "_architecture", lambda: "x86_64")
    features = {name: name != missing for name in loader.cpu_levels()["x86-64-v4"].split()}
    monkeypatch.setattr(loader.llvm, "get_host_cpu_features", lambda: features)
    assert loader.host_cpu.__wrapped__() == cpu
