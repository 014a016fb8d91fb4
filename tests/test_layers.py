"""Imports go one way, and a plain run loads only what it needs."""

import ast
import re
from collections import Counter
from graphlib import TopologicalSorter

import pytest
from command import ROOT

PACKAGE = ROOT / "dbscan_cli"
LAYERS = [
    {"__init__", "errors", "diagnostics", "threads", "progress", "interrupts"},
    {"native"},
    {"engine"},
    {"geo"},
    {"io"},
    {"points"},
    {"results"},
    {"options", "model", "display"},
    {"pipeline"},
    {"runner"},
    {"api", "stream", "distributed"},
    {"cli"},
    {"__main__"},
]
LEVELS = {name: level for level, names in enumerate(LAYERS) for name in names} | {"__version__": 0}
NOT_IN_THE_ENGINE = {"pandas", "pyarrow", "typer", "rich", "matplotlib", "dask", "sklearn", "scipy"}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from (f"{getattr(node, 'module', '')}.{alias.name}".lstrip(".").split(".") for alias in node.names)


def test_imports_go_one_way():
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for top, *rest in imports_of(path):
            assert not (own == "engine" and top in NOT_IN_THE_ENGINE), path
            if top == "dbscan_cli" and rest[0] != own and LEVELS[rest[0]]:
                assert LEVELS[rest[0]] < LEVELS[own], (path, rest)


def module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def test_no_modules_import_each_other_in_a_circle():
    paths = {module_name(path): path for path in PACKAGE.rglob("*.py") if path != PACKAGE / "__init__.py"}
    graph = {name: set() for name in paths}
    for name, path in paths.items():
        for parts in imports_of(path):
            whole, parent = ".".join(parts), ".".join(parts[:-1])
            graph[name] |= {whole if whole in paths else parent} & paths.keys() - {name}
    assert set(TopologicalSorter(graph).static_order()) == set(paths)


def test_class_names_are_unique():
    classes = Counter(
        node.name
        for path in PACKAGE.rglob("*.py")
        for node in ast.parse(path.read_text()).body
        if isinstance(node, ast.ClassDef)
    )
    # Each estimator is named after its method.
    assert {name for name, count in classes.items() if count > 1} == {"DBSCAN", "HDBSCAN"}


@pytest.mark.parametrize(
    ("line", "also_slow"),
    [
        ("moons.csv", {"pyarrow.compute"}),
        ("documents.parquet --metric cosine --eps 0.1 -o out.parquet", set()),
        ("pings.csv --eps 9m --by van --time seen_at --time-eps 1h", set()),
    ],
)
def test_a_plain_run_loads_no_slow_library(shell, line, also_slow):
    """Each of these runs kernels, as tables of any size do."""
    loaded = re.findall(
        r"\| +([\w.]+)$", shell.bash(f"python -X importtime -m dbscan_cli cluster sample_data/{line}").err, re.MULTILINE
    )
    assert "numpy" in loaded
    assert not ({"pandas", "numba", "llvmlite", "dask", "matplotlib", "pydantic"} | also_slow) & set(loaded)
