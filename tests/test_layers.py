"""Imports go one way, and a plain run loads only what it needs."""

import ast
import re

import pytest
from command import ROOT

PACKAGE = ROOT / "dbscan_cli"
LAYERS = [
    {"__init__", "errors", "threads", "progress", "interrupts", "records"},
    {"native"},
    {"tables", "engine"},
    {"points"},
    {"results"},
    {"options", "model", "display", "distributed"},
    {"pipeline"},
    {"library", "estimators"},
    {"commands"},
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


@pytest.mark.parametrize(
    "line",
    [
        "moons.csv",
        "documents.parquet --metric cosine --eps 0.1 -o out.parquet",
        "pings.csv --eps 9m --by van --time seen_at --time-eps 1h",
    ],
)
def test_a_plain_run_loads_no_slow_library(shell, line):
    loaded = re.findall(
        r"\| +([\w.]+)$", shell.bash(f"python -X importtime -m dbscan_cli cluster sample_data/{line}").err, re.MULTILINE
    )
    assert "numpy" in loaded
    assert not {
        "pandas",
        "numba",
        "llvmlite",
        "dask",
        "distributed",
        "matplotlib",
        "pyarrow.compute",
        "pydantic",
    } & set(loaded)
