"""Adds up the reports of a stream's batches to the report of a whole file."""

from dataclasses import replace
from math import inf
from typing import NamedTuple

import numpy as np

from dbscan_cli.diagnostics import Notice, warn
from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import NOISE, Clustering
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods.base import Capability, Fit
from dbscan_cli.io.table import MOST_COLUMNS
from dbscan_cli.model.matching import unseen_groups
from dbscan_cli.model.model import Model, groups_of
from dbscan_cli.options.results import ResultOptions
from dbscan_cli.pipeline.limits import every_row_skipped, exceeds
from dbscan_cli.pipeline.predict import report_unseen, unseen_warning
from dbscan_cli.pipeline.result import Result
from dbscan_cli.points.advice import warn_of_bad_rows
from dbscan_cli.points.categories import Key
from dbscan_cli.points.points import Points
from dbscan_cli.results.labelled import Labelled, Role
from dbscan_cli.results.outliers import WORST_SHOWN, describe_worst
from dbscan_cli.results.report import ClusterReport, OddRow, describe_counts
from dbscan_cli.results.traits import has_traits, traits

_SAMPLE_VALUES = 2**21
_MAX_WARNINGS = 20
_MAX_GROUP_WARNINGS = 10  # the most warnings about unseen groups to show while the stream runs
MAX_UNSEEN_GROUPS = 100_000  # the most groups to remember, so that each is counted once


def needs_all_rows(options: ResultOptions) -> bool:
    """Returns whether some row's result, or some figure of the report, cannot be computed batch by batch."""
    if options.truth or options.propagate or options.aggregate or options.outline:
        return True
    return Role.REPRESENTATIVE in options.roles() or any(column.needs_all_rows for column in options.added_columns())


class Batch(NamedTuple):
    result: Result
    first_row: int  # the rows before it are examples from earlier batches
    warnings: list[Notice]

    @property
    def points(self) -> Points:
        return self.result.labelled.points


class Tally:
    """The running totals for the report."""

    def __init__(self, model: Model, options: ResultOptions, lists_worst: bool) -> None:
        self._model, self._options = model, options
        self._lists_worst = lists_worst and Capability.ROLES in model.method.supports
        self._report: ClusterReport | None = None  # the last batch's
        self._rows = self._points = self._core = self._noise = self._excluded = self._filled = 0
        self._fills_by_default = False
        self._sizes = np.zeros(len(model.ids), np.int64)
        self._left_out: list[str] = []  # JSON Lines may have other keys in each batch
        self._worst: list[OddRow] = []
        self._groups: dict[Key, None] = {}  # in the order of arrival
        self._group_warnings = 0
        self._warned_of: set[str] = set()
        self._sample: _Sample | None = None
        self._no_points: Exception | None = None  # the error to raise if no row is ever valid

    def count(self, batch: Batch) -> str | None:
        """Adds a batch's new rows to the totals, and passes on its new warnings. Returns a note on unseen groups."""
        labelled, points, first_row = batch.result.labelled, batch.points, batch.first_row
        new = slice(first_row if points.valid is None else np.count_nonzero(points.valid[:first_row]), None)
        labels, core = labelled.clustering.labels[new], labelled.clustering.core
        if points.skipped and not self._points and not len(labels) and self._no_points is None:
            self._no_points = every_row_skipped(points)
        if self._lists_worst:
            self._add_worst(labelled, first_row)
        self._report, known = batch.result.report, set(self._left_out)
        self._left_out += [name for name in self._report["left_out"] if name not in known][: MOST_COLUMNS - len(known)]
        self._rows += points.table.rows - first_row
        self._points += len(labels)
        self._excluded += 0 if points.excluded is None else int(np.count_nonzero(points.excluded[first_row:]))
        self._filled += 0 if points.gaps is None else int(np.count_nonzero(points.gaps[new]))
        self._fills_by_default = points.preprocessing.fills_by_default
        self._core += 0 if core is None else int(np.count_nonzero(core[new]))
        self._noise += int(np.count_nonzero(labels == NOISE))
        self._sizes += np.bincount(labelled.with_noise_assigned.labels[new] + 1, minlength=len(self._sizes) + 1)[1:]
        if has_traits(points):
            self._sample = self._sample or _Sample(labelled)
            self._sample.add(points.unscaled[new], labels)
        self._warn_once(batch)
        return self._count_groups(points)

    def _add_worst(self, labelled: Labelled, first_row: int) -> None:
        above = _score(self._worst[-1]) if len(self._worst) == WORST_SHOWN else -inf
        if above == inf:
            return
        for odd in describe_worst(labelled, above):
            if odd["row"] > first_row:
                odd["row"] += self._rows - first_row
                self._worst.append(odd)
        self._worst = sorted(self._worst, key=_score, reverse=True)[:WORST_SHOWN]

    def _warn_once(self, batch: Batch) -> None:
        """Passes on the first warning about each column."""
        for warning in batch.warnings:
            subject = warning.text if warning.place is None else str(warning.place.column)
            if subject not in self._warned_of and len(self._warned_of) < _MAX_WARNINGS:
                self._warned_of.add(subject)
                warn(warning.text, warning.place, urgent=True)

    def _count_groups(self, points: Points) -> str | None:
        new = [key for key in groups_of(points).values() if key not in self._groups][: self._room_for_groups()]
        self._groups |= dict.fromkeys(new)
        if self._group_warnings == _MAX_GROUP_WARNINGS or not (unseen := unseen_groups(self._model, new)):
            return None
        self._group_warnings += 1
        return unseen_warning(unseen)

    def _room_for_groups(self) -> int:
        return len(self._model.groups) + MAX_UNSEEN_GROUPS - len(self._groups)

    def report(self, lines_left_out: int) -> ClusterReport:
        """Returns the report of all batches."""
        if self._no_points and not self._points and not exceeds(self._options.max_noise, self._rows, self._rows):
            raise self._no_points
        assert self._report is not None
        core = None if self._report["core"] is None else self._core
        report: ClusterReport = {**self._report, **describe_counts(self._sizes, core, self._noise)}
        assigned = int(self._sizes.sum()) + self._noise - self._points
        report["border"] = None if core is None else self._points - self._noise - core
        report["rows"], report["skipped"] = self._rows, self._rows - self._points - self._excluded
        report["excluded"], report["filled"] = self._excluded, self._filled
        report["lines_left_out"], report["left_out"] = lines_left_out, self._left_out
        warn_of_bad_rows(self._filled if self._fills_by_default else 0, report["skipped"], self._points)
        if self._lists_worst:
            report["worst"] = self._worst
        if "assigned" in report:
            report["assigned"] = assigned
        if self._model.by:
            report["groups"] = len(self._groups)
            report_unseen(report, unseen_groups(self._model, list(self._groups)))
            if not self._room_for_groups():
                warn(f"Only the first {len(self._groups):,} groups were counted. All rows were labelled.")
        clusters = [entry["cluster"] for entry in report["largest"]]
        marks = None if self._sample is None else self._sample.traits(clusters)
        for entry, cluster in zip(report["largest"], clusters, strict=True):
            entry["cluster"] = int(self._model.ids[cluster])
            if marks is not None:
                entry["traits"] = marks.get(cluster, "")
        return report


def _score(odd: OddRow) -> float:
    return inf if odd["outlier"] is None else odd["outlier"]


class _Sample:
    """The points from which the clusters' traits are computed: all of a short stream, a random share of a long one."""

    def __init__(self, labelled: Labelled) -> None:
        self._points, self._method, self._clusters = labelled.points, labelled.fit.method, labelled.clustering.count
        self._coords, self._labels = [labelled.points.unscaled[:0]], [labelled.clustering.labels[:0]]
        self._values, self._share, self._random = 0, 1.0, np.random.default_rng(0)

    def add(self, coords: Floats, labels: Ints) -> None:
        rows = np.flatnonzero(self._random.random(len(labels)) < self._share)
        self._coords.append(coords[rows])
        self._labels.append(labels[rows])
        self._values += self._coords[-1].size
        if self._values > _SAMPLE_VALUES or len(self._coords) > 1000:
            coords, labels = np.concatenate(self._coords), np.concatenate(self._labels)
            while coords.size > _SAMPLE_VALUES:
                half = np.flatnonzero(self._random.random(len(labels)) < 0.5)
                coords, labels, self._share = coords[half], labels[half], self._share / 2
            self._coords, self._labels, self._values = [coords], [labels], coords.size

    def traits(self, clusters: list[int]) -> dict[int, str]:
        coords = np.concatenate(self._coords)
        points = replace(self._points, cloud=Cloud(coords), unscaled=coords)
        clustering = Clustering(np.concatenate(self._labels), self._clusters)
        fit = Fit(self._method, clustering, NeighborIndex(points.cloud), chosen=np.arange(self._clusters))
        labelled = Labelled(points, fit, seed=0)
        sampled = [cluster for cluster in clusters if clustering.sizes[cluster]]
        return dict(zip(sampled, traits(labelled, np.array(sampled, np.intp)), strict=True))
