"""Step 6: finds what stands apart, which the layout hides: near-copies, distinct groups and odd rows."""

from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import WEIGHT_TOLERANCE, Cloud
from dbscan_cli.engine.clustering import NOISE, Clustering
from dbscan_cli.engine.graph.components import merged
from dbscan_cli.engine.manifold.neighbours import k_means_cells, nearest_others
from dbscan_cli.engine.manifold.prediction import VOTERS, lengths_between, outlier_scores
from dbscan_cli.engine.manifold.reduce import Reducer
from dbscan_cli.engine.metrics import Metric

NEIGHBOURS = 45
_FENCE = 3  # interquartile ranges above the third quartile: "far out" in a box plot
_UNRELATED = 0.8  # of the distance to a random row
_COPY_GAP = 2  # near-copies are this many times as far from any other row as from each other


class Neighbourhoods(NamedTuple):
    """Some distinct rows, called points, and the nearest neighbours of each."""

    rows: Ints
    weights: Floats
    vectors: Floats  # projected
    cells: Ints
    neighbours: Ints  # nearest first, and -1 for a missing one
    lengths: Floats  # to them, among the vectors
    voters: Ints  # the first few neighbours; a missing one is the point itself
    true_lengths: Floats  # to them, in the original space

    @staticmethod
    def of(cloud: Cloud, rows: Ints, weights: Floats) -> "Neighbourhoods":
        vectors = Reducer.fit(cloud, rows).apply(cloud, rows)
        cells = k_means_cells(vectors, cloud.metric.norm)
        neighbours, lengths = nearest_others(vectors, cells, int(np.clip(len(rows) - 1, 1, NEIGHBOURS)), cloud.metric)
        voters = np.where(neighbours[:, :VOTERS] < 0, np.arange(len(rows))[:, None], neighbours[:, :VOTERS])
        true_lengths = lengths_between(cloud, rows, cloud, rows[voters])
        return Neighbourhoods(rows, weights, vectors, cells, neighbours, lengths, voters, true_lengths)

    def components(self, is_link: Flags) -> Ints:
        """Returns the lowest point of each point's component, given which of its first neighbours it is linked to."""
        points, ranks = np.nonzero(is_link & (self.neighbours[:, : is_link.shape[1]] >= 0))
        return merged(np.arange(len(self.rows)), points, self.neighbours[points, ranks])

    def is_heavy(self, sets: Ints, least: float) -> Flags:
        """Flags the points whose set has at least that weight."""
        return np.bincount(sets, self.weights)[sets] >= least * (1 - WEIGHT_TOLERANCE)

    def spacings(self, lengths: Floats, least: float) -> Floats:
        """Returns the length within which each point has that weight, its own included, or that to its last voter."""
        reached = np.column_stack([self.weights, self.weights[self.voters]]).cumsum(axis=1)
        needed = (reached[:, :-1] < least * (1 - WEIGHT_TOLERANCE)).sum(axis=1)
        return np.where(needed, lengths[np.arange(len(needed)), needed - 1], 0)

    def is_close(self, gap: float, least: float) -> Flags:
        """Flags the neighbours that are within `gap` times the spacing of both ends."""
        spacings = self.spacings(self.lengths, least)
        return self.lengths <= gap * np.minimum(spacings[:, None], spacings[self.neighbours])

    def wide_gap(self) -> float:
        """Returns how many times the usual spacing a gap must be to be no accident. It is less in more dimensions.

        It is the square of the ratio by which the radius grows from 5 neighbours to 30, so that a ball of this size
        would usually hold 180 rows.
        """
        if len(self.rows) <= 30:
            return _COPY_GAP
        growth = np.median(self.lengths[:, 29] / np.maximum(self.lengths[:, VOTERS - 1], 1e-12))
        return float(np.clip(growth**2, 1.1, _COPY_GAP))


def near_copies(near: Neighbourhoods, metric: Metric) -> Ints:
    """Returns the first point of each point's set of near-copies: three or more, with a wide gap around them."""
    lengths, each = np.maximum(near.lengths, 1e-6), np.arange(len(near.rows))  # float32 blurs shorter ones
    if len(each) <= NEIGHBOURS:
        return each
    gaps = np.nan_to_num(lengths[:, 2:] / lengths[:, 1:-1], posinf=0)
    radii = np.where(gaps.max(axis=1) >= _COPY_GAP, lengths[each, gaps.argmax(axis=1) + 1], 0)
    # A larger set fills its points' lists, so the gap is measured to the other components of the graph.
    firsts, sets = np.unique(near.components(lengths < np.inf), return_inverse=True)
    if len(firsts) > 1:
        apart = nearest_others(near.vectors[firsts], np.zeros(len(firsts), np.int32), 1, metric)[1][sets, 0]
        radii = np.where(apart >= _COPY_GAP**2 * lengths[:, -1], lengths[:, -1], radii)
    return near.components(lengths <= np.minimum(radii[:, None], radii[near.neighbours]))


def islands(near: Neighbourhoods, labels: Ints, least: float) -> Ints:
    """Returns a number for each point's island: the points that no wide gap divides, by the standard of its cluster."""
    companions = np.clip(np.ceil(least / (np.median(near.weights) or 1)) - 1, 2, VOTERS)
    usual = np.sqrt(gap := near.wide_gap()) * _fences(near.lengths[:, int(companions) - 1], labels)
    # A group may be sparser than the cluster that it was put in, so its own spacing also links its points.
    return near.components((near.lengths <= usual[:, None]) | near.is_close(gap, least))


def missed_groups(near: Neighbourhoods, distances: Floats, scores: Floats, gap: float, least: float) -> Ints:
    """Returns the distinct groups, or NOISE, among rows that are beyond the reach of a sample's clusters.

    `distances` and `scores` say how far they are from those. Most are the clusters' tails, which are linked to rows
    that are only just beyond reach.
    """
    parts = near.components(near.is_close(gap, least))
    is_tail = np.bincount(parts, scores < np.sqrt(gap)) > 0
    is_tight = np.bincount(parts, distances - gap * near.spacings(near.true_lengths, least)) >= 0
    return np.where(near.is_heavy(parts, least) & (is_tight & ~is_tail)[parts], parts, NOISE)


def reaches(cloud: Cloud, near: Neighbourhoods, labels: Ints) -> Floats:
    """Returns how far each point's cluster extends from it: the fence of the distances to the fifth neighbours."""
    spacings = np.where(labels[near.voters] == labels[:, None], near.true_lengths, 0).max(axis=1)
    # A cluster of one repeated row has no spacing of its own.
    alone = np.minimum(near.true_lengths.min(axis=1) / 2, np.median(near.true_lengths[:, -1]))
    spacings = np.where(spacings > 0, spacings, alone)
    # Rows that are related to nothing form a cluster of their own, whose neighbours are hardly nearer than strangers.
    strangers = lengths_between(cloud, near.rows, cloud, np.roll(near.rows, 1)[:, None])[:, 0]
    most = np.maximum(_UNRELATED * _fences(strangers, labels, 0), _fences(spacings, np.zeros_like(labels), _FENCE / 2))
    rounding = 1e-6 if cloud.metric is Metric.COSINE else 0  # as in `distinct_rows`
    return np.maximum(np.minimum(_fences(spacings, labels), most), rounding) * (1 + 1e-9)  # ties are within reach


def has_company(near: Neighbourhoods, reach: Floats, least: float) -> Flags:
    """Flags the points that are linked to `least` weight by steps within reach. If none is, it flags them all."""
    is_link = outlier_scores(near.true_lengths, np.minimum(reach[:, None], reach[near.voters])) <= 1
    found = near.is_heavy(near.components(is_link), least)
    return found if found.any() else ~found


def _fences(spacings: Floats, labels: Ints, ranges: float = _FENCE) -> Floats:
    """Returns, for each point, the upper fence of its cluster's spacings, or the largest one if that is less."""
    clusters = Clustering(labels + 1, int(labels.max()) + 2)  # noise is one more cluster
    ordered, sizes = clusters.sorted_by_cluster(spacings), clusters.sizes
    starts = np.minimum(sizes.cumsum() - sizes, len(ordered) - 1)
    lower, upper = ordered[starts + sizes // 4], ordered[starts + 3 * sizes // 4]
    largest = ordered[starts + np.maximum(sizes - 1, 0)]
    return np.minimum(upper + ranges * (upper - lower), largest)[clusters.labels]
