"""Gives the tests a kernel cache of their own, and fills it before they start.

Which search a small table gets depends on the kernels in the cache. With all of them there, every run tests the same
code. The folder is kept between runs; DBSCAN_TEST_CACHE moves it, for example to share it among checkouts.
"""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np

from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.kdtree.grow import Grower, grow_from_seeds
from dbscan_cli.engine.kdtree.kdist import k_distances_by_rings
from dbscan_cli.engine.kdtree.search import KDTreeSearch, is_compiled
from dbscan_cli.engine.nearest import nearest_labels
from dbscan_cli.engine.wide.kernel import scan
from dbscan_cli.engine.wide.search import WideSearch

ROOT = Path(__file__).parents[1]
FOLDER = Path(os.environ.get("DBSCAN_TEST_CACHE") or ROOT / ".pytest_cache" / "kernels").absolute()


def is_filled():
    """Whether the cache holds every kernel whose presence changes what a run does."""
    others = grow_from_seeds, k_distances_by_rings, scan
    return is_compiled(Cloud(np.zeros((1, 1))), None, 5) and all(kernel.is_compiled for kernel in others)


def use_and_fill():
    """Points this process and its children at the tests' cache, and compiles what it lacks."""
    os.environ["XDG_CACHE_HOME"] = str(FOLDER)
    FOLDER.mkdir(parents=True, exist_ok=True)
    if not is_filled():
        with (FOLDER / "lock").open("w") as lock:
            with suppress(ImportError):  # runs that start together compile once, except on Windows
                import fcntl

                fcntl.flock(lock, fcntl.LOCK_EX)
            subprocess.run([sys.executable, "-W", "error::UserWarning", __file__], check=True)


def run_every_search_kernel():
    cloud = Cloud(np.random.default_rng(0).random((100, 32)))
    tree, radius, everyone = KDTreeSearch(cloud), cloud.radius(2), np.ones(100, bool)
    labels = tree.connect(radius, everyone)
    tree.lowest_label(radius, labels, everyone)
    nearest_labels(tree, labels, everyone, radius)
    tree.spanning_tree(tree.k_distances(5))
    tree.k_distances(50)
    Grower(tree.tree, radius.reduced, tree.count(radius, np.inf)).grow(np.arange(1), np.ones(1))
    WideSearch(cloud)


if __name__ == "__main__":
    run_every_search_kernel()
