"""Keeps cluster ids from run to run: each cluster inherits the id of the earlier cluster that it overlaps most."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import NOISE, Clustering, first_rows
from dbscan_cli.engine.methods.base import Capability, Fit
from dbscan_cli.engine.metrics import LARGEST_COORDINATE, Metric
from dbscan_cli.engine.shapes import Shapes
from dbscan_cli.model.matching import check_comparable, predict
from dbscan_cli.model.model import AbsentClusters, Model
from dbscan_cli.points.features import recode
from dbscan_cli.points.points import Points
from dbscan_cli.points.scaling import Scaling
from dbscan_cli.results.report import Changes, Regrouping

SLEEP_RUNS = 30  # how many runs the id of an absent cluster is kept for


class Tracked(NamedTuple):
    """A fit whose clusters have their lasting ids."""

    fit: Fit  # with its clusters in the order of their ids
    ids: Ints
    next_id: int
    changes: Changes
    sleeping: Sequence[AbsentClusters] = ()


class _Votes(NamedTuple):
    """Points of the new clusters, each with the id that an earlier model gives it."""

    points: Ints
    ids: Ints


class _Pairs(NamedTuple):
    """Pairs of a new cluster and an earlier id that overlap, largest overlap first."""

    clusters: Ints
    ids: Ints


def assign_ids(points: Points, fit: Fit, earlier: Model | None) -> Tracked:
    """Gives each cluster an id of the earlier run, else one that was sleeping, else a new one."""
    clustering = fit.clustering
    ids = np.full(clustering.count, NOISE, np.int64)
    if earlier is None:
        ids = np.arange(clustering.count)
        return Tracked(fit, ids, len(ids), Changes(new=ids.tolist(), returned=[], gone=[], merged=[], split=[]))
    asleep = [each.model for each in earlier.sleeping]
    voters = np.flatnonzero(clustering.labels != NOISE if clustering.core is None else clustering.core)
    if Capability.CENTRES in fit.method.supports:
        # Every point has a nearest centre, however far away, so the sleeping centres must compete from the start.
        pairs = _overlaps(points.cloud, clustering, [_nearest_centres([earlier, *asleep], points, voters)])
        _match(ids, pairs)
    else:
        pairs = _overlaps(points.cloud, clustering, [_votes(earlier, points, voters)])
        _match(ids, pairs)
        voters = voters[ids[clustering.labels[voters]] == NOISE]
        if asleep:
            _match(ids, _overlaps(points.cloud, clustering, [_votes(model, points, voters) for model in asleep]))
    is_new = ids == NOISE
    next_id = earlier.next_id + int(is_new.sum())
    ids[is_new] = np.arange(earlier.next_id, next_id)
    order = np.argsort(ids)
    return Tracked(fit.keeping(order), ids[order], next_id, _changes(pairs, ids, earlier), _sleeping(earlier, ids))


def _relabel(model: Model, points: Points, voters: Ints) -> tuple[Ints, Fit]:
    """Labels points with an earlier model, under its own scaling. Returns those that it can measure, and the result."""
    check_comparable(points, model)
    coords = points.unscaled.take(voters, axis=0)
    recode(coords, points.categories, model.learned.categories)
    if isinstance(model.scale, Scaling):
        coords = model.scale.apply(coords)
    if model.scale is not points.preprocessing.scale:
        largest = np.abs(coords).max(axis=1)
        is_measurable = (largest <= LARGEST_COORDINATE) & ((largest > 0) | (model.metric is not Metric.COSINE))
        voters, coords = voters[is_measurable], coords[is_measurable]
    model = replace(model, method=model.method.for_tracking())
    return voters, predict(model, points, points.cloud.take(voters, coords))


def _votes(model: Model, points: Points, voters: Ints) -> _Votes:
    if not len(model.ids) or not len(voters):
        return _Votes(voters[:0], model.ids[:0])
    voters, fit = _relabel(model, points, voters)
    return _Votes(voters, np.append(model.ids, NOISE)[fit.clustering.labels])


def _nearest_centres(models: list[Model], points: Points, voters: Ints) -> _Votes:
    """Returns the id of each point's nearest centre in any of the models."""
    ids, least = np.full(len(points.cloud), NOISE), np.full(len(points.cloud), np.inf)
    for model in models:
        if len(model.ids) and len(voters):
            measured, fit = _relabel(model, points, voters)
            distances: Floats = Shapes(fit.index.cloud, fit.clustering).distances()
            is_nearer = distances < least[measured]  # never for noise, whose distance is NaN
            least[measured[is_nearer]] = distances[is_nearer]
            ids[measured[is_nearer]] = model.ids[fit.clustering.labels[is_nearer]]
    return _Votes(voters, ids[voters])


def _overlaps(cloud: Cloud, clustering: Clustering, votes: list[_Votes]) -> _Pairs:
    """Counts the votes. Equal overlaps are ordered by id, and then by the clusters' lowest coordinates."""
    points, ids = map(np.concatenate, zip(*votes, strict=True))
    has_id = ids != NOISE
    keys = ids[has_id] * np.int64(clustering.count) + clustering.labels[points[has_id]]
    keys, counts = np.unique(keys, return_counts=True)
    ids, clusters = np.divmod(keys, max(1, clustering.count))
    order = np.lexsort([ids, -counts])
    is_tied = (np.diff(counts[order]) == 0) & (np.diff(ids[order]) == 0)
    if is_tied.any():
        rivals = clusters[np.append(order[1:][is_tied], order[:-1][is_tied])]
        order = np.lexsort([_coordinate_ranks(cloud, clustering, rivals)[clusters], ids, -counts])
    return _Pairs(clusters[order], ids[order])


def _coordinate_ranks(cloud: Cloud, clustering: Clustering, rivals: Ints) -> Ints:
    """Ranks the rival clusters by their lowest coordinates, so that the order of the rows decides no tie."""
    is_rival = np.zeros(clustering.count + 1, bool)
    is_rival[rivals] = True
    rows = np.flatnonzero(is_rival[clustering.labels])
    return first_rows(clustering.labels[rows[cloud.in_coordinate_order(rows)]], clustering.count)


def _match(ids: Ints, pairs: _Pairs) -> None:
    """Fills in `ids` greedily from the pairs, using each cluster and each earlier id at most once."""
    matched, taken = ids.tolist(), set()
    for cluster, earlier in zip(pairs.clusters.tolist(), pairs.ids.tolist(), strict=True):
        if matched[cluster] == NOISE and earlier not in taken:
            matched[cluster] = earlier
            taken.add(earlier)
    ids[:] = matched


def _sleeping(earlier: Model, ids: Ints) -> list[AbsentClusters]:
    """Returns the clusters that are absent from this run, and have not been for too long."""
    sleeping = []
    for missed_runs, model in [AbsentClusters(0, earlier), *earlier.sleeping]:
        is_absent = ~np.isin(model.ids, ids)
        if is_absent.any() and missed_runs < SLEEP_RUNS:
            sleeping.append(AbsentClusters(missed_runs + 1, model.only(is_absent)))
    return sleeping


def _changes(pairs: _Pairs, ids: Ints, earlier: Model) -> Changes:
    """Lists what became of the ids. Only a cluster's largest overlap counts, so a shifted boundary is not a merge."""
    appeared, was_present = np.setdiff1d(ids, earlier.ids), np.isin(pairs.ids, earlier.ids)
    before, now = pairs.ids[was_present], ids[pairs.clusters[was_present]]
    return Changes(
        new=appeared[appeared >= earlier.next_id].tolist(),
        returned=appeared[appeared < earlier.next_id].tolist(),
        gone=np.setdiff1d(earlier.ids, ids).tolist(),
        merged=[Regrouping({"from": parts, "to": [whole]}) for whole, parts in _shared(before, now)],
        split=[Regrouping({"from": [whole], "to": parts}) for whole, parts in _shared(now, before)],
    )


def _shared(parts: Ints, wholes: Ints) -> list[tuple[int, list[int]]]:
    """Returns each of `wholes` that is the first partner of several `parts`, with those parts."""
    parts, firsts = np.unique(parts, return_index=True)
    shared: dict[int, list[int]] = {}
    for part, whole in zip(parts.tolist(), wholes[firsts].tolist(), strict=True):
        shared.setdefault(whole, []).append(part)
    return sorted((whole, own) for whole, own in shared.items() if len(own) > 1)
