"""Labels new points from the core points or centres of an earlier clustering."""

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.centres import assign
from dbscan_cli.engine.choose_search import choose_search
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import NOISE, first_rows
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods.dbscan import Border, attach
from dbscan_cli.engine.metrics import reduced_distances
from dbscan_cli.engine.search import in_row_order
from dbscan_cli.engine.surroundings import Surroundings
from dbscan_cli.threads import for_each, serial_blas

_MANY_KNOWN = 20_000
_FEW_NEW_VALUES = 24  # coordinates in all


def within_reach(known: Cloud, labels: Ints, new: Cloud, eps: float, border: Border, fewest: int) -> Ints | None:
    """Returns the known points that can matter to a few new ones, or None if indexing them all is quicker.

    Those are the points within eps of a new one, as near as its nearest core point, or among its `fewest` nearest.
    """
    if not len(new) or len(known) < _MANY_KNOWN or len(new) > max(1, _FEW_NEW_VALUES // new.dims):
        return None
    both, start, norm = known.followed_by(new), len(known), known.metric.norm
    targets, lengths = both.positions(slice(start, None)), np.empty((len(new), start))

    def measure(part: slice) -> None:
        positions = both.positions(part)
        for point, target in enumerate(targets):
            lengths[point, part] = known.metric.reduced_to_length(reduced_distances(positions - target, norm))

    for_each(measure, both.chunks(start))
    keep, is_core = np.zeros(start, bool), labels != NOISE
    for point, own in enumerate(lengths):
        for values, max_difference in both.axis_limits:
            own[np.abs(values[:start] - values[start + point]) > max_difference] = np.inf
        reach = max(both.radius(eps).length, own.min(initial=np.inf, where=is_core))
        if fewest:
            rank = min(fewest, start) - 1
            reach = max(reach, np.partition(own, rank)[rank])
        keep |= (own <= (reach + 2 * both.slack(reach)) * (1 + 1e-6)) & (own < np.inf)
    if border is Border.FIRST:  # see `_ranks_by_first_core`
        firsts = first_rows(labels, int(labels.max()) + 1)
        keep[firsts[firsts < start]] = True
        keep |= ~is_core
    return np.flatnonzero(keep)


def surroundings_in(known: Cloud, labels: Ints, new: Cloud) -> Surroundings:
    """Returns the new points' surroundings among known ones, of which those with a label are core."""
    labels = np.concatenate([labels, np.full(len(new), NOISE, np.int32)], dtype=np.int32)
    return Surroundings(NeighborIndex(known.followed_by(new)), labels, labels != NOISE, len(known))


def by_core_points(surroundings: Surroundings, eps: float, border: Border = Border.NEAREST) -> Ints:
    """Labels new points as the border points of the fit were labelled, so that its own rows get their labels again.

    A known point labelled NOISE was core in a cluster that was not kept. Under `Border.NOISE` only a copy of a core
    point joins a cluster.
    """
    both, start = surroundings.cloud, surroundings.start
    labels, unlabelled = surroundings.labels[:start], surroundings.labels[start:]
    if not len(labels) or not len(unlabelled):
        return unlabelled.copy()
    if border is Border.FIRST:
        ranks, labels_by_rank = _ranks_by_first_core(both, labels, eps), labels
    else:
        ranks, labels_by_rank = labels + 1, np.arange(NOISE, labels.max() + 1)  # even NOISE must attach
    if border is Border.NOISE:
        eps, border = 0.0, Border.NEAREST
    search = surroundings.index.search(eps, 1)
    known = np.concatenate([ranks, unlabelled], dtype=np.int32)
    found = attach(search, both.radius(eps), known.take(search.rows), search.rows >= start, border)
    return np.append(labels_by_rank, NOISE).astype(np.int32).take(in_row_order(search, found)[start:])


def by_nearest_row(surroundings: Surroundings, reaches: Floats) -> tuple[Ints, Ints, Floats]:
    """Gives each new point the label of the nearest known one, if that is nearer than its cluster's reach.

    Returns the labels, those nearest points (-1 where there is none), and the distances to them.
    """
    cloud, start = surroundings.cloud, surroundings.start
    rows = np.arange(len(cloud), dtype=np.int32)
    rows[start:] = NOISE
    nearest, distances = surroundings.nearest(rows, np.ones(len(cloud) - start, bool))
    labels = np.append(surroundings.labels[:start], np.int32(NOISE)).take(nearest)
    lengths = cloud.to_length(distances)
    is_near = lengths + cloud.slack(lengths) < np.append(cloud.to_length(reaches), 0).take(labels)
    return np.where(is_near, labels, np.int32(NOISE)), nearest, distances


def _ranks_by_first_core(cloud: Cloud, labels: Ints, eps: float) -> Ints:
    """Returns, for each core point, the place of its cluster's first one. The cloud starts with them, in row order.

    The clusters that were dropped share one label, so they are connected again: each competed for border points.
    """
    ranks = np.append(first_rows(labels, int(labels.max()) + 1), NOISE)[labels]
    dropped = np.flatnonzero(labels == NOISE)
    if len(dropped):
        search = choose_search(cloud.take(dropped), eps, 1)
        firsts = search.connect(cloud.radius(eps), np.ones(len(dropped), bool))
        ranks[dropped] = dropped[in_row_order(search, firsts)]
    return ranks


def by_centres(centres: Floats, centre_groups: Ints | None, new: Cloud) -> Ints:
    """Labels each new point with the nearest centre of its own group."""
    labels = np.full(len(new), NOISE, np.int32)
    if not len(new):
        return labels
    groups = np.zeros(len(centres), int) if centre_groups is None else centre_groups
    order = np.argsort(groups, kind="stable")
    ordered = groups[order]
    for rows in new.rows_by_group():
        group = 0 if new.groups is None else new.groups[rows][0]
        own = order[np.searchsorted(ordered, group) : np.searchsorted(ordered, group, side="right")]
        if len(own):
            with serial_blas():
                labels[rows] = own[assign(new.positions(rows), centres[own]).labels]
    return labels
