"""Keeps cluster ids from run to run: each cluster inherits the id of the earlier cluster that it overlaps most.

A short feed may merge, split or move any cluster, so the run before it is kept whole. Each cluster looks first at the
run that had the cluster most like it, and a table that comes back therefore finds its own ids.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import NOISE, Clustering, first_rows
from dbscan_cli.engine.methods.base import Capability, Fit
from dbscan_cli.engine.metrics import LARGEST_COORDINATE, Metric
from dbscan_cli.engine.shapes import Shapes
from dbscan_cli.model.matching import check_comparable, predict
from dbscan_cli.model.model import EarlierRun, Model, core_points
from dbscan_cli.points.features import recode
from dbscan_cli.points.points import Points
from dbscan_cli.points.scaling import Scaling
from dbscan_cli.results.report import Changes, Regrouping

SLEEP_RUNS = 30  # how many runs the id of an absent cluster is kept for
_SAME_SIZE = 0.9  # a run with this share of another's rows has about its size
_ALIKE = 0.8  # the likeness from which a cluster that has found an id does not look at the absent clusters


class Tracked(NamedTuple):
    """A fit whose clusters have their lasting ids."""

    fit: Fit  # with its clusters in the order of their ids
    ids: Ints
    next_id: int
    changes: Changes
    sleeping: Sequence[EarlierRun] = ()


class _Votes(NamedTuple):
    """Points of the new clusters, each with the id that an earlier model gives it."""

    points: Ints
    ids: Ints


class _Pairs(NamedTuple):
    """Pairs of a new cluster and an earlier id that overlap."""

    clusters: Ints
    ids: Ints
    overlaps: Ints  # in core points of the new cluster
    likeness: Floats  # the overlap's share of the new cluster, times its share of the earlier one

    def take(self, places: Ints | Flags) -> "_Pairs":
        return _Pairs(self.clusters[places], self.ids[places], self.overlaps[places], self.likeness[places])


def assign_ids(points: Points, fit: Fit, earlier: Model | None) -> Tracked:
    """Gives each cluster an id of the last run or one that was sleeping, or else a new one."""
    if earlier is None:
        ids = np.arange(fit.clustering.count)
        return Tracked(fit, ids, len(ids), Changes(new=ids.tolist(), returned=[], gone=[], merged=[], split=[]))
    ids, last_pairs = _inherited_ids(points, fit, earlier)
    is_new = ids == NOISE
    next_id = earlier.next_id + int(is_new.sum())
    ids[is_new] = np.arange(earlier.next_id, next_id)
    order, changes = np.argsort(ids), _changes(last_pairs, ids, earlier)
    return Tracked(fit.keeping(order), ids[order], next_id, changes, _sleeping(earlier, ids, len(points.cloud)))


def _inherited_ids(points: Points, fit: Fit, earlier: Model) -> tuple[Ints, _Pairs]:
    """Returns each cluster's earlier id or NOISE, and the overlaps with the last run, largest first."""
    cloud, clustering, voters = points.cloud, fit.clustering, core_points(fit.clustering)
    runs = [[earlier], *([run.model] for run in earlier.sleeping if run.is_whole)]
    absent = [run.model for run in earlier.sleeping if not run.is_whole]
    if Capability.CENTRES in fit.method.supports:
        # Every point has a nearest centre, however far away, so the absent centres must compete with the last run's.
        runs[0], absent = [earlier, *absent], []
    runs.sort(key=lambda models: abs((models[0].rows or 0) - len(cloud)))  # of runs that fit equally, the first wins
    found = {models[0]: _overlaps(models, points, fit, voters) for models in runs}
    ids, likeness = _match(cloud, clustering, list(found.values()))
    # Each run costs a search, and most clusters have found themselves by now.
    voters = voters[likeness[clustering.labels[voters]] < _ALIKE]
    if absent and len(voters):
        found |= {model: _overlaps([model], points, fit, voters) for model in absent}
        ids, _ = _match(cloud, clustering, list(found.values()))
    return ids, found[earlier].take(_largest_first(cloud, clustering, found[earlier]))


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


def _overlaps(models: list[Model], points: Points, fit: Fit, voters: Ints) -> _Pairs:
    """Counts the voters of each cluster that get each id. Only centres can be compared between several models."""
    labels, count = fit.clustering.labels, max(1, fit.clustering.count)
    has_centres = Capability.CENTRES in fit.method.supports
    votes = _nearest_centres(models, points, voters) if has_centres else _votes(models[0], points, voters)
    has_id = votes.ids != NOISE
    keys, overlaps = np.unique(votes.ids[has_id] * np.int64(count) + labels[votes.points[has_id]], return_counts=True)
    ids, clusters = np.divmod(keys, count)
    known, firsts = np.unique(np.concatenate([model.ids for model in models]), return_index=True)
    earlier_sizes = np.concatenate([model.core_sizes for model in models])[firsts[np.searchsorted(known, ids)]]
    # With a wide eps a few earlier points may reach many new ones, but they share no more than they were.
    shared = np.minimum(overlaps, earlier_sizes)
    likeness = shared / np.bincount(labels[voters])[clusters] * (shared / np.maximum(earlier_sizes, 1))
    return _Pairs(clusters, ids, overlaps, likeness)


def _largest_first(cloud: Cloud, clustering: Clustering, pairs: _Pairs) -> Ints:
    """Returns the order of falling overlap. Equal ones are ordered by id, and then by the lowest coordinates."""
    clusters, ids, overlaps, _ = pairs
    order = np.lexsort([ids, -overlaps])
    is_tied = (np.diff(overlaps[order]) == 0) & (np.diff(ids[order]) == 0) & (np.diff(clusters[order]) != 0)
    if not is_tied.any():
        return order
    rivals = clusters[np.append(order[1:][is_tied], order[:-1][is_tied])]
    return np.lexsort([_coordinate_ranks(cloud, clustering, rivals)[clusters], ids, -overlaps])


def _coordinate_ranks(cloud: Cloud, clustering: Clustering, rivals: Ints) -> Ints:
    """Ranks the rival clusters by their lowest coordinates, so that the order of the rows decides no tie."""
    is_rival = np.zeros(clustering.count + 1, bool)
    is_rival[rivals] = True
    rows = np.flatnonzero(is_rival[clustering.labels])
    return first_rows(clustering.labels[rows[cloud.in_coordinate_order(rows)]], clustering.count)


def _match(cloud: Cloud, clustering: Clustering, runs: list[_Pairs]) -> tuple[Ints, Floats]:
    """Matches clusters and ids one to one. Returns each cluster's id or NOISE, and its likeness to that id.

    Pairs are taken from the largest overlap down: first those of each cluster with the run that had the cluster most
    like it, and then the others.
    """
    pairs = _Pairs(*map(np.concatenate, zip(*runs, strict=True)))
    run_of_pair = np.repeat(np.arange(len(runs)), [len(run.ids) for run in runs])
    best = np.zeros((len(runs), clustering.count))
    np.maximum.at(best, (run_of_pair, pairs.clusters), pairs.likeness)
    is_preferred = run_of_pair == best.argmax(axis=0)[pairs.clusters]
    order = _largest_first(cloud, clustering, pairs)
    pairs = pairs.take(order[np.argsort(~is_preferred[order], kind="stable")])
    ids, likeness, taken = [NOISE] * clustering.count, [0.0] * clustering.count, set()
    for cluster, earlier, _, alike in zip(*(values.tolist() for values in pairs), strict=True):
        if ids[cluster] == NOISE and earlier not in taken:
            ids[cluster], likeness[cluster] = earlier, alike
            taken.add(earlier)
    return np.array(ids, np.int64), np.array(likeness)


def _sleeping(earlier: Model, ids: Ints, rows: int) -> list[EarlierRun]:
    """Returns what to keep of the earlier runs, latest first, after a run with these ids and this many rows.

    A run stays whole until a later one has as many rows. A table that shrinks slowly would then keep every run, so
    one is left out if it lies between a whole run and a next run of about its size.
    """
    last_rows = earlier.rows or 0
    has_stand_in = any(run.is_whole and last_rows >= _SAME_SIZE * (run.model.rows or 0) for run in earlier.sleeping)
    last = EarlierRun(earlier, 0, is_whole=not has_stand_in or rows < _SAME_SIZE * last_rows)
    sleeping = []
    for model, missed_runs, was_whole in [last, *earlier.sleeping]:
        is_whole = was_whole and rows < (model.rows or 0)
        if 2 * rows >= (model.rows or 0):  # a much shorter run does not show that a cluster has gone
            missed_runs += 1
        kept = is_whole | ~np.isin(model.ids, ids)
        if kept.any() and missed_runs <= SLEEP_RUNS:
            sleeping.append(EarlierRun(model.only(kept), missed_runs, is_whole))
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
