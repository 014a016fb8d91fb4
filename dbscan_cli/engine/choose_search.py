"""Picks the faster search for a cloud. Both give the same answers, so a wrong pick only costs time."""

from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from dbscan_cli.diagnostics import warn
from dbscan_cli.engine.cloud import Cloud, Radius
from dbscan_cli.engine.metrics import L2
from dbscan_cli.engine.search import Search
from dbscan_cli.errors import CompileError
from dbscan_cli.progress import status

if TYPE_CHECKING:
    from dbscan_cli.engine.kdtree.search import KDTreeSearch

_TINY = 2500  # rows that brute force finishes before the k-d tree's code has loaded
_SMALL = 20_000  # rows that are not worth a compile
_FEW_DIMS = 7  # the k-d tree always wins
_WIDE, _MANY_WIDE_ROWS = 128, 300_000  # a k-d tree that wide takes three times the memory, and seldom prunes
_SCANNED_DIMS = 32  # the fewest that the kernel for wide vectors takes
_PARTNERS, _PARTNERS_PER_AXIS = 8000, 8  # for each row, from which that kernel repays the rotation in one DBSCAN
_LOAD_SECONDS, _BUILD_SECONDS_PER_VALUE = 0.03, 8e-9


def choose_search(cloud: Cloud, eps: float | None, min_samples: int) -> Search:
    """Returns a k-d tree or one kind of brute force over the cloud. Each serves any eps and min_samples.

    The arguments describe the first work that it will do: DBSCAN, or without eps the k-distances.
    """
    status.begin("Indexing")
    radius = None if eps is None else cloud.radius(eps)
    try:
        may_scan = _may_scan(cloud, radius)
        if tree := _tree_if_faster(cloud, radius, min_samples, may_scan):
            return tree
        if may_scan:
            from dbscan_cli.engine.wide.search import WideSearch

            return WideSearch(cloud)
    except CompileError as error:
        warn(f"{error} This run uses a slower search.", urgent=True)
    from dbscan_cli.engine.brute.search import BruteForceSearch

    return BruteForceSearch(cloud)


def search_for_many_calls(cloud: Cloud, min_samples: int) -> Search:
    """Returns a search for k-distances in a process that lives on, where loading the k-d tree's code is paid once."""
    from dbscan_cli.engine.kdtree.search import KDTreeSearch, is_compiled

    if cloud.dims <= _FEW_DIMS and is_compiled(cloud, None, min_samples):
        with suppress(CompileError):
            return KDTreeSearch(cloud)
    return choose_search(cloud, None, min_samples)


def _products_cope(cloud: Cloud) -> bool:
    """Returns whether matrix products will do. Unless the norm is L2, they filter worse with more axes."""
    return cloud.metric.norm == L2 or cloud.dims <= 4 or len(cloud) ** 2 * cloud.dims <= 2e8


def _may_scan(cloud: Cloud, radius: Radius | None) -> bool:
    """Returns whether the kernel for wide vectors is the better kind of brute force."""
    size, dims = len(cloud), cloud.dims
    if dims < _SCANNED_DIMS:
        return False
    partners = size if cloud.groups is None else np.square(np.bincount(cloud.groups)).sum() / max(size, 1)
    is_little_work = radius is not None and partners < max(_PARTNERS, _PARTNERS_PER_AXIS * dims)
    if _products_cope(cloud) and (size <= _TINY or is_little_work):
        return False
    from dbscan_cli.engine.wide.axes import float32_suffices
    from dbscan_cli.engine.wide.kernel import scan

    if _products_cope(cloud) and size <= _SMALL and not scan.is_compiled:
        return False
    return float32_suffices(cloud)


def _tree_if_faster(cloud: Cloud, radius: Radius | None, min_samples: int, may_scan: bool) -> "KDTreeSearch | None":
    size, dims, is_euclidean = len(cloud), cloud.dims, cloud.metric.norm == L2
    if _products_cope(cloud) and size <= _TINY:
        return None
    if dims > _WIDE and (may_scan or (is_euclidean and size < _MANY_WIDE_ROWS)):
        return None
    from dbscan_cli.engine.kdtree.search import KDTreeSearch, is_compiled

    if _products_cope(cloud) and size <= _SMALL and not is_compiled(cloud, radius, min_samples):
        return None
    length = None if radius is None else radius.length
    if dims <= _FEW_DIMS or not (is_euclidean or may_scan):
        return KDTreeSearch(cloud, length)

    # In between, it depends on how many dimensions the points really fill. So try both on a sample.
    from dbscan_cli.engine.brute.search import likely_seconds

    by_brute_force = likely_seconds(cloud, radius, may_scan)
    if by_brute_force < _LOAD_SECONDS + 2 * _BUILD_SECONDS_PER_VALUE * size * dims:
        return None
    tree = KDTreeSearch(cloud, length)
    return tree if tree.likely_seconds(radius, cloud.min_weight(min_samples)) < by_brute_force else None
