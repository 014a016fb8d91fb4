"""Assigns border points to clusters: in DBSCAN itself, and when a model labels new points by its core points."""

from dataclasses import replace
from enum import StrEnum

import numpy as np

from dbscan_cli.engine.arrays import Flags, Ints
from dbscan_cli.engine.choose_search import choose_search
from dbscan_cli.engine.cloud import Cloud, Radius
from dbscan_cli.engine.clustering import NOISE, first_rows
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.nearest import nearest_labels
from dbscan_cli.engine.nearest_cores import NearestCores
from dbscan_cli.engine.search import Search, in_row_order, in_slot_order


class Border(StrEnum):
    """Which cluster a border point joins."""

    NEAREST = "nearest"  # that of the nearest core point
    FIRST = "first"  # the lowest-numbered one within eps, as in scikit-learn
    NOISE = "noise"  # none, as in DBSCAN*


def attach(search: Search, radius: Radius, labels: Ints, border_candidates: Flags, border: Border) -> Ints:
    """Gives each candidate the label of a labelled point in its radius, if there is one. All arrays are by slot."""
    if border is Border.NOISE:
        return labels
    result, contested = search.lowest_label(radius, labels, border_candidates)
    if border is Border.NEAREST and contested.any():
        result[contested] = nearest_labels(search, labels, contested, radius)
    return result


def label_by_core_points(nearest_cores: NearestCores, eps: float, border: Border) -> Ints:
    """Labels new points as if they were border points of the fit, so that the training rows get their labels again.

    A model's point that is labelled NOISE was core in a cluster that was dropped, and still attracts the points around
    it. Under `Border.NOISE` only an exact copy of a core point joins a cluster.
    """
    both, start = nearest_cores.cloud, nearest_cores.start
    labels, unlabelled = nearest_cores.labels[:start], nearest_cores.labels[start:]
    if not len(labels) or not len(unlabelled):
        return unlabelled.copy()
    # `attach` ignores NOISE, so it gets ranks from 0 in place of the labels.
    if border is Border.FIRST:
        ranks, labels_by_rank = _ranks_by_first_core(both, labels, eps), labels
    else:
        ranks, labels_by_rank = labels + 1, np.arange(NOISE, labels.max() + 1)
    ranks[(labels != NOISE) & ~nearest_cores.core[:start]] = NOISE  # a model's border points attract nothing
    index = nearest_cores.index
    if border is Border.NOISE:
        eps, border, index = 0.0, Border.NEAREST, NeighborIndex(replace(both, time_eps=0))
    search = index.search(eps, 1)
    known = np.concatenate([ranks, unlabelled], dtype=np.int32)
    found = attach(search, both.radius(eps), in_slot_order(search, known), search.rows >= start, border)
    return np.append(labels_by_rank, NOISE).astype(np.int32).take(in_row_order(search, found)[start:])


def _ranks_by_first_core(cloud: Cloud, labels: Ints, eps: float) -> Ints:
    """Returns, for each of the model's core points, the index of the first core point of its cluster.

    The dropped clusters all have the label NOISE, but each competed for border points, so they are found again.
    """
    ranks = np.append(first_rows(labels, int(labels.max()) + 1), NOISE)[labels]
    dropped = np.flatnonzero(labels == NOISE)
    if len(dropped):
        search = choose_search(cloud.take(dropped), eps, 1)
        firsts = search.connect(cloud.radius(eps), np.ones(len(dropped), bool))
        ranks[dropped] = dropped[in_row_order(search, firsts)]
    return ranks
