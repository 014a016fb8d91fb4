"""Labels new points from the core points or centres of an earlier clustering."""

from dataclasses import replace

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.centres import assign
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import NOISE, first_rows
from dbscan_cli.engine.methods.dbscan import Border, attach
from dbscan_cli.engine.neighbors.choose import choose_search
from dbscan_cli.engine.neighbors.protocol import in_row_order
from dbscan_cli.threads import serial_blas


def by_core_points(cores: Cloud, labels: Ints, new: Cloud, eps: float, border: Border = Border.NEAREST) -> Ints:
    """Labels new points as the border points of the fit were labelled, so that its own rows get their labels again.

    A core point labelled NOISE was in a cluster too small to keep. Under `Border.NOISE` only a copy of a core point
    joins a cluster.
    """
    if not len(cores) or not len(new):
        return np.full(len(new), NOISE, np.int32)
    groups = None if cores.groups is None or new.groups is None else np.concatenate([cores.groups, new.groups])
    both = replace(cores, coords=np.concatenate([cores.coords, new.coords]), groups=groups)
    if border is Border.FIRST:
        ranks, labels_by_rank = _ranks_by_first_core(cores, labels, eps), labels
    else:
        ranks, labels_by_rank = labels + 1, np.arange(NOISE, labels.max() + 1)  # even NOISE must attach
    if border is Border.NOISE:
        eps, border = 0.0, Border.NEAREST
    search = choose_search(both, eps, 1)
    known = np.concatenate([ranks, np.full(len(new), NOISE)], dtype=np.int32)
    found = attach(search, both.radius(eps), known[search.rows], search.rows >= len(cores), border)
    return np.append(labels_by_rank, NOISE).astype(np.int32)[in_row_order(search, found)[len(cores) :]]


def _ranks_by_first_core(cores: Cloud, labels: Ints, eps: float) -> Ints:
    """Returns, for each core point, the place of its cluster's first one. `cores` are in the order of their rows.

    The clusters that were dropped share one label, so they are connected again: each competed for border points.
    """
    ranks = np.append(first_rows(labels, int(labels.max()) + 1), NOISE)[labels]
    dropped = np.flatnonzero(labels == NOISE)
    if len(dropped):
        search = choose_search(cores.take(dropped), eps, 1)
        firsts = search.connect(cores.radius(eps), np.ones(len(dropped), bool))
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
