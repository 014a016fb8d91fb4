"""The multi-density method: one eps, and a threshold that follows each cluster's own density."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.cloud import Cloud, Radius
from dbscan_cli.engine.clustering import Clustering, numbered_by_first_row, numbers_for
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods.base import Capability, DensityMethod, Fit, RunSummary, SourceRows, no_points
from dbscan_cli.engine.search import Search, in_row_order
from dbscan_cli.errors import UsageError
from dbscan_cli.progress import status

if TYPE_CHECKING:
    from dbscan_cli.engine.kdtree.search import KDTreeSearch

THRESHOLD_FLOOR = 4


class DensestPoint(NamedTuple):
    point: int
    neighbours: float


@dataclass(frozen=True, eq=False)
class MultiDensityFit(Fit):
    densest: DensestPoint

    def report(self, source: SourceRows) -> dict[str, Any]:
        at = source.unscaled[self.densest.point]
        return self.method.report() | {
            "densest": {
                "neighbors": self.densest.neighbours,
                "row": int(source.rows_of(np.array(self.densest.point))) + 1,
                "at": at.tolist() if len(at) <= 3 else None,
            },
            "thresholds": self.clustering.per_cluster["threshold"].tolist(),
        }

    def advice(self, run: RunSummary, source: SourceRows) -> str | None:
        on_the_floor = np.count_nonzero(self.clustering.per_cluster["threshold"] <= THRESHOLD_FLOOR)
        if self.method.min_samples == THRESHOLD_FLOOR or 2 * on_the_floor <= self.clustering.count:
            return self.method.advice(run)
        densest = self.report(source)["densest"]
        return (
            f"Most thresholds sit on the floor of {THRESHOLD_FLOOR}, as all are relative to the densest place "
            f"({densest['neighbors']:.10g} neighbours, row {densest['row']:,}). If that is a pile of duplicates, "
            "remove them; else raise -m."
        )


@dataclass(frozen=True, kw_only=True)
class MultiDensity(DensityMethod):
    name = "multi-density"
    title = "multi-density"
    supports = frozenset(
        {Capability.FIXED_EPS, Capability.ROLES, Capability.BORDER, Capability.TIME, Capability.K_DISTANCES}
    )
    compared_eps_factors = (1, 1.4)
    compared_min_samples = 10  # it is the threshold of the densest place only. At 5, all others sit on the floor

    def __post_init__(self) -> None:
        if self.min_samples < THRESHOLD_FLOOR:
            raise UsageError(f"--method {self.name} needs --min-samples of at least {THRESHOLD_FLOOR}.")

    def fit(self, index: NeighborIndex) -> Fit:
        cloud = index.cloud
        if not len(cloud):
            return Fit(self, no_points(), index)
        eps = self.required_eps()
        clustering, densest = multi_density(index.search(eps, len(cloud)), eps, self.min_samples)
        return MultiDensityFit(self, clustering, index, densest)


def multi_density(search: Search, eps: float, min_samples: int) -> tuple[Clustering, DensestPoint]:
    cloud = search.cloud
    radius = cloud.radius(eps)
    status.begin("Counting neighbours")
    counts = search.count(radius, np.inf)
    if cloud.weights is not None:
        counts = _to_ten_digits(counts)
    tree_search = _as_tree(search, radius)
    if tree_search is not search:
        counts = in_row_order(search, counts)[tree_search.rows]
    return _grow(cloud, tree_search, radius, counts, min_samples)


def _as_tree(search: Search, radius: Radius) -> "KDTreeSearch":
    """Returns a k-d tree over the same points. Clusters grow a few points at a time, which brute force cannot batch."""
    from dbscan_cli.engine.kdtree.search import KDTreeSearch

    if isinstance(search, KDTreeSearch):
        return search
    # Boxes rule out little in many dimensions. With each connected component as a group, a walk stays inside one.
    components = in_row_order(search, search.connect(radius, np.ones(len(search.rows), bool)))
    return KDTreeSearch(replace(search.cloud, groups=components), radius.length)


def _grow(
    cloud: Cloud, search: "KDTreeSearch", radius: Radius, counts: Floats, min_samples: int
) -> tuple[Clustering, DensestPoint]:
    """Grows clusters from the unlabelled points, densest first. `counts` are by slot."""
    from dbscan_cli.engine.kdtree.grow import Grower

    growth = Grower(search.tree, radius.reduced, counts)
    groups = np.zeros(len(cloud), np.int8) if cloud.groups is None else cloud.groups[search.rows]
    most = np.zeros(groups.max() + 1)
    np.maximum.at(most, groups, counts)

    def thresholds(slots: Ints) -> Floats:
        return np.maximum(THRESHOLD_FLOOR, min_samples * counts[slots] / most[groups[slots]])

    status.begin("Growing clusters")
    for batch in _by_falling_count(counts, cloud.min_weight(THRESHOLD_FLOOR)):
        seeds = batch[growth.labels[batch] < 0]
        seeds = seeds[cloud.in_coordinate_order(search.rows[seeds])]
        seeds = seeds[_stable_falling_order(counts[seeds])]
        growth.grow(seeds, cloud.min_weight(thresholds(seeds)))

    is_seed = growth.labels == np.arange(len(cloud), dtype=np.int32)
    clustering = Clustering(
        in_row_order(search, numbers_for(is_seed)[growth.labels]),
        int(is_seed.sum()),
        in_row_order(search, growth.core),
        {"threshold": thresholds(np.flatnonzero(is_seed))},
    )
    densest = DensestPoint(int(search.rows[counts == most.max()].min()), float(most.max()))
    return numbered_by_first_row(clustering), densest


def _to_ten_digits(sums: Floats) -> Floats:
    """Rounds sums of weights, so that those that differ only by the order of adding tie."""
    fractions, exponents = np.frexp(sums)
    return np.ldexp(np.rint(fractions * 2**34), exponents - 34)


def _stable_falling_order(counts: Floats) -> Ints:
    """Returns the order from the highest count to the lowest, keeping equal counts in place."""
    if counts.max(initial=0) < 2**16:
        short = counts.astype(np.uint16)
        if (short == counts).all():
            return np.argsort(~short, kind="stable")  # numpy sorts 16-bit numbers in linear time
    return np.argsort(-counts, kind="stable")


def _by_falling_count(counts: Floats, least: float) -> Iterator[Ints]:
    """Yields slots by falling count, in batches that keep equal counts together.

    Earlier clusters claim most of a batch's points, so only the rest need be sorted by their coordinates.
    """
    slots = np.flatnonzero(counts >= least)
    slots = slots[_stable_falling_order(counts[slots])]
    rising, start = -counts[slots], 0
    while start < len(slots):
        last = min(start + 256 + start // 4, len(slots)) - 1
        stop = int(np.searchsorted(rising, rising[last], side="right"))
        yield slots[start:stop]
        start = stop
