"""Adds the reports of a stream's batches up to that of a whole read."""

import re
from concurrent.futures import Future
from dataclasses import replace
from math import inf

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import Clustering
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods.base import DensityMethod, Fit
from dbscan_cli.model.matching import known_groups, unseen_names
from dbscan_cli.model.model import Model
from dbscan_cli.pipeline.predict import report_unseen, unseen_warning
from dbscan_cli.pipeline.result import Result
from dbscan_cli.pipeline.stopwatch import Stopwatch
from dbscan_cli.pipeline.valid_points import every_row_skipped
from dbscan_cli.points.categories import Key
from dbscan_cli.points.points import Points
from dbscan_cli.results.labelled import Labelled
from dbscan_cli.results.outliers import WORST_SHOWN, describe_worst
from dbscan_cli.results.report import ClusterReport, OddRow, describe_counts
from dbscan_cli.results.traits import has_traits, traits
from dbscan_cli.threads import submit

_SMALL_MODEL = 2**18  # points
_SAMPLE_VALUES = 2**21
_GROUP_WARNINGS = 10  # while the stream runs


class Tally:
    def __init__(self, model: Model, lists_worst: bool) -> None:
        self._model, self._lists_worst = model, lists_worst and isinstance(model.method, DensityMethod)
        self._report: ClusterReport | None = None  # the last batch's
        self._rows = self._skipped = self._core = self._noise = self._assigned = 0
        self._sizes = np.zeros(len(model.ids), np.int64)
        self._worst: list[OddRow] = []
        self._search: Future[None] | None = None
        self._has_points: dict[Key, bool] = {}  # by group, in the order of arrival
        self._group_warnings = 0
        self._warnings: dict[tuple[str, ...], str] = {}
        self._sample: _Sample | None = None
        self.no_point: Exception | None = None  # the error to raise if no row is valid in the end

    def add(self, result: Result) -> list[str]:
        """Counts a batch, and returns the warnings that are new."""
        report, labelled = result.report, result.labelled
        if report["rows"] > report["skipped"]:
            self.no_point = None
        elif report["rows"] and not self._rows:
            self.no_point = every_row_skipped(labelled.points)
        if self._lists_worst:
            self._seek_worst(labelled)
        self._rows += report["rows"]
        self._skipped += report["skipped"]
        self._core += report["core"] or 0
        self._noise += report["noise"]
        self._assigned += report.get("assigned", 0)
        self._sizes += labelled.clustering.sizes
        self._report = report
        if self._sample is None and has_traits(labelled.points):
            self._sample = _Sample()
        if self._sample is not None:
            self._sample.add(labelled)
        return self._new_warnings(report["warnings"]) + self._add_groups(labelled.points)

    def _seek_worst(self, labelled: Labelled) -> None:
        """Searches beside the work on the next batch, unless that would keep a large model indexed twice."""
        self._await_worst()
        if len(self._model.points.coords) > _SMALL_MODEL:
            self._add_worst(labelled, self._rows)
        else:
            self._search = submit(self._add_worst, labelled, self._rows)

    def _await_worst(self) -> None:
        if self._search is not None:
            self._search.result()

    def _add_worst(self, labelled: Labelled, rows_before: int) -> None:
        above = _score(self._worst[-1]) if len(self._worst) == WORST_SHOWN else -inf
        if above == inf:
            return
        for odd in describe_worst(labelled, above):
            odd["row"] += rows_before
            self._worst.append(odd)
        self._worst = sorted(self._worst, key=_score, reverse=True)[:WORST_SHOWN]

    def _new_warnings(self, warnings: list[str]) -> list[str]:
        """Returns the first of each kind. Those of one kind differ only in the line and cell that they start with."""
        known = len(self._warnings)
        for warning in warnings:
            self._warnings.setdefault((*re.findall("column '.*?'", warning)[:1], warning[-40:]), warning)
        return list(self._warnings.values())[known:]

    def _add_groups(self, points: Points) -> list[str]:
        if points.groups is None or points.cloud.groups is None:
            return []
        keys = points.groups.keys()
        new = [key for key in keys if key not in self._has_points]
        self._has_points.update(dict.fromkeys(new, False))
        for group in np.flatnonzero(np.bincount(points.cloud.groups)).tolist():
            self._has_points[keys[group]] = True
        if self._group_warnings == _GROUP_WARNINGS or not (unseen := self._unseen(new)):
            return []
        self._group_warnings += 1
        return [unseen_warning(unseen)]

    def _unseen(self, keys: list[Key]) -> list[str]:
        in_order = sorted(keys, key=lambda key: key == (b"",))  # as a whole read numbers them
        return unseen_names(in_order, known_groups(keys, self._model))

    def report(self, lines_left_out: int) -> ClusterReport:
        assert self._report is not None
        counts = describe_counts(self._sizes, None if self._report["core"] is None else self._core, self._noise)
        report: ClusterReport = {**self._report, **counts}
        report["rows"], report["skipped"], report["lines_left_out"] = self._rows, self._skipped, lines_left_out
        report["warnings"], report["seconds"] = list(self._warnings.values()), Stopwatch().seconds
        if self._lists_worst:
            self._await_worst()
            report["worst"] = self._worst
        if "assigned" in report:
            report["assigned"] = self._assigned
        if self._model.by:
            report["groups"] = sum(self._has_points.values())
            report_unseen(report, self._unseen(list(self._has_points)))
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
    """The points that the clusters' traits are judged by: all of a short stream, and a random share of a long one."""

    def __init__(self) -> None:
        self._coords: list[Floats] = []
        self._labels: list[Ints] = []
        self._values, self._share, self._random = 0, 1.0, np.random.default_rng(0)

    def add(self, labelled: Labelled) -> None:
        if not self._coords:
            self._points, self._method = labelled.points, labelled.fit.method
            self._clusters = labelled.clustering.count
        self._keep(labelled.points.unscaled, labelled.clustering.labels, self._share)
        while self._values > _SAMPLE_VALUES:
            coords, labels = np.concatenate(self._coords), np.concatenate(self._labels)
            self._coords, self._labels, self._values = [], [], 0
            self._share /= 2
            self._keep(coords, labels, 0.5)

    def _keep(self, coords: Floats, labels: Ints, share: float) -> None:
        rows = np.flatnonzero(self._random.random(len(labels)) < share)
        if len(rows) or not self._coords:
            self._coords.append(coords[rows])
            self._labels.append(labels[rows])
            self._values += self._coords[-1].size
        if len(self._coords) > 1000:  # of a row or two each
            self._coords, self._labels = [np.concatenate(self._coords)], [np.concatenate(self._labels)]

    def traits(self, clusters: list[int]) -> dict[int, str]:
        coords = np.concatenate(self._coords)
        points = replace(self._points, cloud=Cloud(coords), unscaled=coords)
        clustering = Clustering(np.concatenate(self._labels), self._clusters)
        fit = Fit(self._method, clustering, None, chosen=np.arange(self._clusters))
        labelled = Labelled(points, fit, NeighborIndex(points.cloud), seed=0)
        sampled = [cluster for cluster in clusters if clustering.sizes[cluster]]
        return dict(zip(sampled, traits(labelled, np.array(sampled, np.intp)), strict=True))
