"""Hands the ids of an earlier clustering on to the clusters that overlap its clusters most."""

from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import NOISE, Clustering, first_rows
from dbscan_cli.results.report import Changes, Regrouping


class Overlaps(NamedTuple):
    """Pairs of a new cluster and an earlier id, in the order in which they are matched."""

    clusters: Ints
    ids: Ints


def overlaps(cloud: Cloud, clustering: Clustering, points: Ints, earlier: Ints, earlier_ids: Ints) -> Overlaps:
    """Orders the pairs by falling overlap, then by id. `earlier` is each point's place in `earlier_ids`, or NOISE."""
    labels = clustering.labels[points]
    both = (labels != NOISE) & (earlier != NOISE)
    keys, counts = np.unique(labels[both] * np.int64(len(earlier_ids)) + earlier[both], return_counts=True)
    clusters, places = np.divmod(keys, max(1, len(earlier_ids)))
    order = np.lexsort([places, -counts])
    is_tied = (np.diff(counts[order]) == 0) & (np.diff(places[order]) == 0)
    if is_tied.any():
        rivals = clusters[np.append(order[1:][is_tied], order[:-1][is_tied])]
        order = np.lexsort([_coordinate_ranks(cloud, clustering, rivals)[clusters], places, -counts])
    return Overlaps(clusters[order], earlier_ids[places[order]])


def _coordinate_ranks(cloud: Cloud, clustering: Clustering, rivals: Ints) -> Ints:
    """Ranks the rival clusters by their lowest coordinates, so that the order of the rows decides no tie."""
    is_rival = np.zeros(clustering.count + 1, bool)
    is_rival[rivals] = True
    rows = np.flatnonzero(is_rival[clustering.labels])
    return first_rows(clustering.labels[rows[cloud.in_coordinate_order(rows)]], clustering.count)


def handed_on(pairs: Overlaps, count: int, next_id: int) -> Ints:
    """Returns the id of each of `count` clusters. Those with no match get ids from `next_id` on."""
    matched, taken = [NOISE] * count, set()
    for cluster, earlier in zip(pairs.clusters.tolist(), pairs.ids.tolist(), strict=True):
        if matched[cluster] == NOISE and earlier not in taken:
            matched[cluster] = earlier
            taken.add(earlier)
    ids = np.array(matched, np.int64)
    ids[ids == NOISE] = next_id + np.arange(count - len(taken))
    return ids


def describe_changes(pairs: Overlaps, ids: Ints, earlier_ids: Ints) -> Changes:
    """Says what became of the ids. Only each cluster's largest overlap counts, so a shifted boundary is no merge."""
    now = ids[pairs.clusters]
    return Changes(
        new=np.setdiff1d(ids, earlier_ids, assume_unique=True).tolist(),
        gone=np.setdiff1d(earlier_ids, ids, assume_unique=True).tolist(),
        merged=[Regrouping({"from": parts, "to": [whole]}) for whole, parts in _shared(pairs.ids, now)],
        split=[Regrouping({"from": [whole], "to": parts}) for whole, parts in _shared(now, pairs.ids)],
    )


def _shared(parts: Ints, wholes: Ints) -> list[tuple[int, list[int]]]:
    """Returns each whole that is the first partner of several parts, with those parts."""
    parts, firsts = np.unique(parts, return_index=True)
    wholes = wholes[firsts]
    distinct, counts = np.unique(wholes, return_counts=True)
    shared: dict[int, list[int]] = {whole: [] for whole in distinct[counts > 1].tolist()}
    is_shared = np.isin(wholes, distinct[counts > 1])
    for part, whole in zip(parts[is_shared].tolist(), wholes[is_shared].tolist(), strict=True):
        shared[whole].append(part)
    return list(shared.items())
