"""Picks the fastest neighbour search for a cloud. All give the same results, so a wrong pick only costs time."""

from typing import TYPE_CHECKING

import numpy as np

from dbscan_cli.engine.cloud import Cloud, Radius
from dbscan_cli.engine.metrics import L2, Metric
from dbscan_cli.engine.search import Search
from dbscan_cli.progress import status

if TYPE_CHECKING:
    from dbscan_cli.engine.kdtree.search import KDTreeSearch

_TINY_ROWS = 2500  # up to this many rows, every search is quick, so none is timed
_FEW_DIMS = 7  # up to this many dimensions, the k-d tree is always fastest
_VERY_WIDE_DIMS, _MANY_WIDE_ROWS = 128, 300_000  # a k-d tree this wide triples the memory, and seldom prunes
_MIN_PACKED_BITS = 17  # with fewer, most rows of a large table are duplicates, which a k-d tree counts at once
_MIN_WIDE_DIMS = 32  # the fewest dimensions that the wide search supports
_CANDIDATES, _CANDIDATES_PER_AXIS = 8000, 8  # candidates per row above which the wide search's PCA pays off
_LOAD_SECONDS, _BUILD_SECONDS_PER_VALUE = 0.01, 8e-9


def choose_search(cloud: Cloud, eps: float | None, min_samples: int) -> Search:
    """Returns a k-d tree, brute-force, wide or pairwise search over the cloud. Each works for any eps and min_samples.

    The arguments describe its first job, and only guide the choice: DBSCAN, or k-distances if eps is None.
    """
    status.begin("Indexing")
    if not cloud.metric.has_norm or (cloud.metric is Metric.HAMMING and cloud.dims >= _MIN_PACKED_BITS):
        from dbscan_cli.engine.pairwise.dense import pairwise_search

        return pairwise_search(cloud)
    radius = None if eps is None else cloud.radius(eps)
    if tree := _tree_if_mostly_categories(cloud, radius):
        return tree
    prefers_wide = _prefers_wide(cloud, radius)
    if tree := _tree_if_faster(cloud, radius, min_samples, prefers_wide):
        return tree
    if prefers_wide:
        from dbscan_cli.engine.wide.search import WideSearch

        return WideSearch(cloud)
    from dbscan_cli.engine.brute.search import BruteForceSearch

    return BruteForceSearch(cloud)


def _numpy_suffices(cloud: Cloud) -> bool:
    """Returns whether numpy brute force is fast enough. For norms other than L2, its bounds weaken with dimension."""
    return cloud.metric.norm == L2 or cloud.dims <= 4 or len(cloud) ** 2 * cloud.dims <= 2e8


def _prefers_wide(cloud: Cloud, radius: Radius | None) -> bool:
    """Returns whether the wide search is likely to beat numpy brute force."""
    size, dims = len(cloud), cloud.dims
    if dims < _MIN_WIDE_DIMS:
        return False
    candidates = size if cloud.groups is None else np.square(np.bincount(cloud.groups)).sum() / max(size, 1)
    is_little_work = radius is not None and candidates < max(_CANDIDATES, _CANDIDATES_PER_AXIS * dims)
    if _numpy_suffices(cloud) and (size <= _TINY_ROWS or is_little_work):
        return False
    from dbscan_cli.engine.wide.axes import float32_suffices

    return float32_suffices(cloud)


def _tree_if_mostly_categories(cloud: Cloud, radius: Radius | None) -> "KDTreeSearch | None":
    """Returns a k-d tree with one axis for each one-hot category, if that leaves few dimensions."""
    if len(cloud) <= _TINY_ROWS or cloud.dims <= _FEW_DIMS:
        return None
    from dbscan_cli.engine.kdtree.one_hot import find_one_hot, plain_axes

    categories = find_one_hot(cloud)
    if len(plain_axes(cloud, categories)) > max(_FEW_DIMS, cloud.dims // 4):
        return None
    from dbscan_cli.engine.kdtree.search import KDTreeSearch

    return KDTreeSearch(cloud, None if radius is None else radius.length, categories)


def _tree_if_faster(cloud: Cloud, radius: Radius | None, min_samples: int, prefers_wide: bool) -> "KDTreeSearch | None":
    """Returns a k-d tree if it is likely to be the fastest search, else None."""
    size, dims, is_euclidean = len(cloud), cloud.dims, cloud.metric.norm == L2
    is_tiny = _numpy_suffices(cloud) and size <= _TINY_ROWS
    if not size or (is_tiny and dims >= _MIN_WIDE_DIMS):
        return None
    if dims > _VERY_WIDE_DIMS and (prefers_wide or (is_euclidean and size < _MANY_WIDE_ROWS)):
        return None
    from dbscan_cli.engine.kdtree.search import KDTreeSearch

    length = None if radius is None else radius.length
    if dims <= _FEW_DIMS or is_tiny or not (is_euclidean or prefers_wide):
        return KDTreeSearch(cloud, length)

    # Otherwise the winner depends on the data's intrinsic dimension, so time both on a sample.
    from dbscan_cli.engine.brute.search import likely_seconds

    by_brute_force = likely_seconds(cloud, radius, prefers_wide)
    if by_brute_force < _LOAD_SECONDS + 2 * _BUILD_SECONDS_PER_VALUE * size * dims:
        return None
    tree = KDTreeSearch(cloud, length)
    return tree if tree.likely_seconds(radius, cloud.min_weight(min_samples)) < by_brute_force else None
