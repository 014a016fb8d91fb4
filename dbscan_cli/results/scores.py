"""Scores clusterings, for --truth and for `compare`, and picks the best of several."""

from itertools import combinations
from typing import Any, Literal, NotRequired, TypedDict, cast

import numpy as np
import pyarrow as pa

from dbscan_cli.diagnostics import warn
from dbscan_cli.engine.arrays import Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import NOISE, Clustering, numbers_for
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods.base import Fit
from dbscan_cli.engine.methods.kmeans import KMeans
from dbscan_cli.engine.scores.agreement import Agreement, agreement
from dbscan_cli.engine.scores.dbcv import dbcv
from dbscan_cli.engine.scores.elbow import elbow
from dbscan_cli.engine.scores.members import EXACT_ROWS
from dbscan_cli.engine.scores.silhouette import mean_silhouette, silhouettes
from dbscan_cli.io import arrow
from dbscan_cli.io.table import distinct_names
from dbscan_cli.points.categories import dense_codes, read_categories
from dbscan_cli.points.points import Points
from dbscan_cli.results.report import Outcome, Report, Scores, describe_outcome

LABEL_COLUMN = "labels"  # in place of a method's name
_WEAK_DBCV = 0.1
_MOST_NOISE, _MOST_IN_ONE_CLUSTER = 0.5, 0.9  # for a sound run: shares of all rows, and of those in clusters
_TEXTS = ("method", "column", "options")
_DTYPES: dict[str, type] = {"best": bool} | dict.fromkeys(("run", "min_samples", "clusters", "noise"), np.int64)


def is_sampled(cloud: Cloud) -> bool:
    return len(cloud) > EXACT_ROWS


def geometry_scores(cloud: Cloud, clustering: Clustering, seed: int) -> Scores:
    if not clustering.count or not len(cloud):
        return dict.fromkeys(["silhouette", "silhouette_with_noise", "dbcv"])
    without_noise, with_noise = map(mean_silhouette, silhouettes(cloud, clustering, seed))
    return {"silhouette": without_noise, "silhouette_with_noise": with_noise, "dbcv": dbcv(cloud, clustering, seed)}


def truth_scores(truth: Ints, labels: Ints) -> Scores:
    """Scores labels against the truth. Rows with no truth, whose code is negative, are left out."""
    known = truth >= 0
    if not np.any(known):
        return dict.fromkeys(Agreement._fields)
    return agreement(truth[known], labels[known])._asdict()


class ComparedRun(Outcome):
    """A row of the results. With --truth it also has those scores, and with --labels `ari_with_NAME`."""

    run: int
    best: bool
    method: str
    eps: float | None
    min_samples: int | None
    silhouette: float | None
    silhouette_with_noise: float | None
    dbcv: float | None
    inertia: float | None
    seconds: float | None
    ari: NotRequired[float | None]
    column: NotRequired[str | None]
    options: NotRequired[str | None]  # those of `cluster` that repeat the run


class ColumnAgreement(TypedDict):
    columns: list[str]
    homogeneity: float
    completeness: float
    v_measure: float
    ari: float
    ami: float


class CompareReport(Report):
    runs: list[ComparedRun]
    best_by: str | None
    elbow: int | None
    agreement: list[ColumnAgreement]
    scores_sampled: bool


class Comparison:
    def __init__(
        self, points: Points, truth: int | None, label_columns: list[int], seed: int, keeps_clusterings: bool
    ) -> None:
        self._points, self._seed, self._keeps_clusterings = points, seed, keeps_clusterings
        self._truth = None if truth is None else points.by_point(read_categories(points.table, truth).codes)
        names = distinct_names([points.table.names[column] for column in label_columns])
        self._given = {name: self._read_labels(column) for name, column in zip(names, label_columns, strict=True)}
        self._runs: list[ComparedRun] = []
        self.clusterings: list[Clustering] = []

    def _read_labels(self, column: int) -> Clustering:
        """Reads a column as a clustering. An empty cell, -1 or the word noise is noise."""
        codes, names = read_categories(self._points.table, column)
        codes = self._points.by_point(codes)
        is_used = np.bincount(codes + 1, minlength=len(names) + 1)[1:] > 0
        is_cluster = is_used & ~arrow.matches(names, r"^(?i:-1(\.0*)?|noise)$")
        return Clustering(numbers_for(is_cluster)[codes], int(is_cluster.sum()))

    def add_fit(self, fit: Fit, seconds: float, options: str) -> None:
        run, own = self._add(fit.clustering, fit.clustering), fit.report(self._points)
        run["method"], run["eps"], run["min_samples"] = own["method"], own["eps"], own["min_samples"]
        run["inertia"], run["seconds"], run["options"] = own.get("inertia"), round(seconds, 4), options

    def add_label_columns(self) -> None:
        for name, clustering in self._given.items():
            run = self._add(clustering, self._split_by_group(clustering))
            run["column"], run["options"] = name, None

    def _add(self, clustering: Clustering, within_groups: Clustering) -> ComparedRun:
        """Scores a clustering, and returns its new row for the caller to fill in."""
        scores = geometry_scores(self._points.cloud, within_groups, self._seed)
        run: ComparedRun = {
            "run": len(self._runs) + 1,
            "best": False,
            "method": LABEL_COLUMN,
            "eps": None,
            "min_samples": None,
            **describe_outcome(clustering),
            "silhouette": scores["silhouette"],
            "silhouette_with_noise": scores["silhouette_with_noise"],
            "dbcv": scores["dbcv"],
            "inertia": None,
            "seconds": None,
        }
        more = cast(Scores, run)
        if self._truth is not None:
            more.update(truth_scores(self._truth, clustering.labels))
        if self._given:
            run["column"] = None
        for name, given in self._given.items():
            more[f"ari_with_{name}"] = _agreement(given, clustering)["ari"]
        self._runs.append(run)
        if self._keeps_clusterings:
            self.clusterings.append(clustering)
        return run

    def _split_by_group(self, clustering: Clustering) -> Clustering:
        """Splits each cluster by --by group, since a label column may use the same name in several groups."""
        groups, labels = self._points.cloud.groups, clustering.labels.copy()
        if groups is not None:
            member = labels != NOISE
            labels[member] = dense_codes(groups[member].astype(np.int64) * clustering.count + labels[member])
        return Clustering(labels, int(labels.max(initial=NOISE)) + 1)

    def _is_sound(self, run: ComparedRun) -> bool:
        """Returns whether a run may be the best: it has clusters, is not mostly noise, and is not one big cluster."""
        rows = len(self._points.cloud)
        if not run["clusters"]:
            return False
        if run.get("ari") is not None:  # the known labels may well be lopsided themselves
            return (run["ari"] or 0) > 0
        is_lopsided = run["largest_share"] * rows >= _MOST_IN_ONE_CLUSTER * (rows - run["noise"])
        return run["noise"] <= _MOST_NOISE * rows and not is_lopsided

    def _mark_the_best(self) -> str | None:
        """Marks the best sound run, and returns the score that decided."""
        sound = list(filter(self._is_sound, self._runs))
        if not sound:
            warn("No run is the best: each is mostly noise, or one cluster, or no better than chance.")
            return None
        name = self._deciding_score(sound)
        best = max(sound, key=lambda run: (run[name] is not None, run[name] or 0))
        best["best"], score = True, best[name]
        if score is None:
            warn("The best run has no two clusters to compare, so it is only the first that is not mostly noise.")
            return None
        return name

    def _deciding_score(
        self, sound: list[ComparedRun]
    ) -> Literal["ari", "dbcv", "silhouette", "silhouette_with_noise"]:
        """Returns the score to rank by. The silhouette prefers round clusters, so it is the last resort.

        DBCV measures the gaps between clusters. It says little where there are none, and K-Means leaves none.
        """
        if sound[0].get("ari") is not None:
            return "ari"
        if all(run["method"] == KMeans.name for run in sound):
            return "silhouette"
        best = max((run["dbcv"] for run in sound if run["dbcv"] is not None), default=None)
        if (
            not self._points.cloud.metric.has_norm
        ):  # with no DBCV, this score is the one that counts noise against a run
            return "silhouette_with_noise"
        if best is None or best >= _WEAK_DBCV or is_sampled(self._points.cloud):
            return "dbcv"
        ranking = " The runs are ranked by the silhouette." if best < 0 else ""
        warn(f"No run has well separated clusters: the best DBCV is {best:.2f}.{ranking}")
        return "silhouette" if best < 0 else "dbcv"

    def _elbow(self) -> int | None:
        found = inertias(self._runs)
        if len(found) > 1 and min(found) == 2:
            # Without a point to its left, an elbow at 2 could never be found.
            whole = KMeans(n_clusters=1, n_init=1, max_iter=1).fit(NeighborIndex(self._points.cloud))
            found = {1: whole.inertia} | found
        return elbow(list(found), list(found.values()))

    def report(self, common: Report) -> CompareReport:
        cloud = self._points.cloud
        agreement = [
            cast(ColumnAgreement, {"columns": [first, second], **_agreement(self._given[first], self._given[second])})
            for first, second in combinations(self._given, 2)
            if len(cloud)
        ]
        return {
            **common,
            "runs": self._runs,
            "best_by": self._mark_the_best(),
            "elbow": self._elbow(),
            "agreement": agreement,
            "scores_sampled": is_sampled(cloud),
        }


def best_run(report: CompareReport) -> ComparedRun | None:
    return next((run for run in report["runs"] if run["best"]), None)


def inertias(runs: list[ComparedRun]) -> dict[int, float]:
    """Returns K-Means' inertia by rising number of clusters."""
    return dict(sorted((run["clusters"], run["inertia"]) for run in runs if run["inertia"] is not None))


def runs_table(runs: list[ComparedRun]) -> pa.Table:
    rows, names = [dict(run) for run in runs], list(runs[0])
    return pa.Table.from_arrays([_column(name, [row[name] for row in rows]) for name in names], names)


def _agreement(first: Clustering, second: Clustering) -> Scores:
    return truth_scores(first.labels + 1, second.labels)


def _column(name: str, values: list[Any]) -> pa.Array:
    defined = np.array([value is not None for value in values])
    if name in _TEXTS:
        return arrow.where(defined, arrow.from_strings([value or "" for value in values]))
    dtype = _DTYPES.get(name, np.float64)
    return arrow.from_numpy(np.array([value or 0 for value in values], dtype), defined)
