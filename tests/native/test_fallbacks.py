"""When kernels cannot be compiled, every command gives its usual result, with one warning."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from command import table_of
from searches import lumpy, outcome

from dbscan_cli.diagnostics import collecting_warnings
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.graph.components import Edges
from dbscan_cli.engine.graph.dendrogram import single_linkage
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.kdtree.search import KDTreeSearch
from dbscan_cli.engine.methods.dbscan import dbscan
from dbscan_cli.native import fallback
from dbscan_cli.native.loader import PRECOMPILED
from dbscan_cli.native.runtime import Kernel

TREE_BUILDING = ("split_spans", "describe_leaves", "link_nodes")


@pytest.fixture
def broken(shell, cold):
    """An environment with an empty kernel cache, and a numba that fails to import."""
    shell.write("broken/numba/__init__.py", "raise ImportError('first\\nsecond')")
    return {**cold, "PYTHONPATH": f"{shell / 'broken'}{os.pathsep}{cold['PYTHONPATH']}"}


def copy_kernels(names, environment):
    folder = Path(environment["XDG_CACHE_HOME"], "dbscan_cli", "native", "precompiled")
    folder.mkdir()
    for name in names:
        for path in PRECOMPILED.glob(f"{name}_*"):
            shutil.copy(path, folder)


def run_both_ways(shell, line, table, environment):
    """Asserts that the output equals that of a working compiler, and returns the one warning."""
    result = shell(line, table, env=environment)
    assert result.out == shell(line, table).out and len(set(result.labels)) > 2
    (warning,) = [line for line in result.err.splitlines() if "Cannot compile" in line]
    return warning


@pytest.mark.parametrize("cached", [(), TREE_BUILDING], ids=["empty", "partly filled"])
@pytest.mark.parametrize("options", ["--eps 0.6", "--method hdbscan", ""], ids=["dbscan", "hdbscan", "choice of eps"])
def test_a_search_falls_back_to_brute_force(shell, broken, cached, options):
    copy_kernels(cached, broken)
    # Just too many rows to start on brute force. The groups keep that quick.
    table = table_of("x,y,g", *([*point, row % 20] for row, point in enumerate(lumpy(2400, 2).round(4).tolist())))
    assert "first second" in run_both_ways(shell, f"cluster -c x,y --by g {options}", table, broken)


@pytest.mark.parametrize(
    "options", ["--eps 0.8 --add silhouette", "--method kmeans --n-clusters 2 --by g"], ids=["silhouette", "kmeans"]
)
def test_other_kernels_fall_back_too(shell, broken, options):
    table = table_of("x,y,g", *([*point, row % 60] for row, point in enumerate(lumpy(240, 2).round(4).tolist())))
    run_both_ways(shell, f"cluster -c x,y {options}", table, broken)


def test_multi_density_falls_back(shell, broken):
    table = table_of("x,y", *lumpy(460, 2).round(4).tolist())
    run_both_ways(shell, "cluster --method multi-density --eps 0.5", table, broken)


@pytest.mark.parametrize(("package", "source"), [("numba", "import os; os._exit(9)"), ("llvmlite", "raise OSError")])
def test_a_compiler_that_crashes_or_cannot_load(shell, broken, package, source):
    shell.write(f"broken/{package}/__init__.py", source)
    table = table_of("x", *(row + row // 1000 for row in range(3000)))
    run_both_ways(shell, "cluster -c x --eps 1 -m 2", table, broken)


def break_all_kernels(monkeypatch):
    monkeypatch.setattr(Kernel, "_entry", lambda *_: fallback.fall_back())


def test_every_query_of_a_built_tree_falls_back(monkeypatch):
    points = lumpy(1500, 2).round(1)  # with ties
    tree = KDTreeSearch(Cloud(points, groups=np.arange(len(points)) % 2))

    def results():
        index = NeighborIndex(tree.cloud, tree)
        lengths, reaches = index.spanning_tree(5).edges.lengths, tree.reach_distances(index.cores(5))
        return outcome(dbscan(tree, 0.3, 5)), sorted(lengths), reaches.tolist()

    expected = results()
    assert "_brute_force" not in vars(tree)
    break_all_kernels(monkeypatch)
    with collecting_warnings() as warnings:
        assert results() == expected
    assert "_brute_force" in vars(tree) and len(warnings) == 1


def test_a_large_dendrogram_falls_back(monkeypatch):
    break_all_kernels(monkeypatch)
    first = np.arange(50_000, dtype=np.int32)
    with collecting_warnings() as warnings:
        dendrogram = single_linkage(len(first) + 1, Edges(first, first + 1, first + 1.0))
    assert np.array_equal(dendrogram.sizes, first + 2) and len(warnings) == 1
