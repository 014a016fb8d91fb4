"""Scores runs and label columns, and finds the best."""

from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa

from dbscan_cli.engine.clustering import NOISE, Clustering, numbers_for
from dbscan_cli.engine.methods.kmeans import Settings, elbow, kmeans
from dbscan_cli.engine.run import Method, Run
from dbscan_cli.points.categories import dense_codes, read_categories
from dbscan_cli.points.points import Points
from dbscan_cli.results.facts import Facts, outcome_facts
from dbscan_cli.results.scoring import geometry_scores, is_sampled, truth_scores
from dbscan_cli.tables import arrow
from dbscan_cli.tables.table import distinct_names

_WEAK_DBCV = 0.1
_WHOLE_NUMBERS, _TEXTS = ("run", "min_samples", "clusters", "noise"), ("method", "column")


class Comparison:
    def __init__(self, points: Points, truth: int | None, label_columns: list[int], seed: int, keeps: bool) -> None:
        """`keeps` says that the clusterings are needed afterwards."""
        self.points, self._seed, self._keeps = points, seed, keeps
        self._truth = None if truth is None else points.by_point(read_categories(points.table, truth).codes)
        names = distinct_names([points.table.names[column] for column in label_columns])
        self._given = {name: self._read_labels(column) for name, column in zip(names, label_columns, strict=True)}
        self.runs: list[Facts] = []
        self.clusterings: list[Clustering] = []

    def _read_labels(self, column: int) -> Clustering:
        """An empty cell, -1 or the word noise is noise."""
        codes, names = read_categories(self.points.table, column)
        codes = self.points.by_point(codes)
        is_cluster = ~arrow.matches(names, r"^(?i:-1(\.0*)?|noise)$") & (
            np.bincount(codes + 1, minlength=len(names) + 1)[1:] > 0
        )
        return Clustering(numbers_for(is_cluster)[codes], int(is_cluster.sum()))

    def add_run(self, run: Run) -> None:
        parameters = run.parameters
        min_samples = None if parameters.method is Method.KMEANS else parameters.min_samples
        setting = {"method": parameters.method, "eps": parameters.eps, "min_samples": min_samples}
        self._add(setting, run.clustering, {"inertia": run.inertia, "seconds": round(run.seconds, 4)}, None)

    def add_label_columns(self) -> None:
        for name, clustering in self._given.items():
            setting = {"method": "labels", "eps": None, "min_samples": None}
            self._add(setting, clustering, {"inertia": None, "seconds": None}, name)

    def _add(self, setting: Facts, clustering: Clustering, cost: Facts, column: str | None) -> None:
        row = {"run": len(self.runs) + 1, "best": False, **setting, **outcome_facts(clustering)}
        within_groups = clustering if column is None else self._split_by_group(clustering)
        row |= geometry_scores(self.points.cloud, within_groups, self._seed) | cost
        if self._truth is not None:
            row |= truth_scores(self._truth, clustering.labels)
        if self._given:
            row["column"] = column
            row |= {f"ari_with_{name}": _agreement(given, clustering)["ari"] for name, given in self._given.items()}
        self.runs.append(row)
        self.clusterings += [clustering] * self._keeps

    def _split_by_group(self, clustering: Clustering) -> Clustering:
        """A label column may use one name in several groups."""
        groups, labels = self.points.cloud.groups, clustering.labels.copy()
        if groups is not None:
            member = labels != NOISE
            labels[member] = dense_codes(groups[member].astype(np.int64) * clustering.count + labels[member])
        return Clustering(labels, int(labels.max(initial=NOISE)) + 1)

    def inertias(self) -> dict[int, float]:
        return dict(sorted((run["clusters"], run["inertia"]) for run in self.runs if run["inertia"] is not None))

    def _mark_the_best(self, warnings: list[str]) -> str | None:
        """Returns the score that decided. Not the silhouette: it prefers round clusters, right or wrong."""
        score = "ari" if self.runs[0].get("ari") is not None else "dbcv"

        def merit(run: Facts) -> tuple[float, ...]:
            # A lone cluster has no DBCV, yet beats a few specks in noise.
            sound = (run["clusters"] > 0, 2 * run["noise"] <= len(self.points.cloud)) if score == "dbcv" else ()
            return *sound, run[score] is not None, run[score] or 0

        best = max(self.runs, key=merit)
        best["best"] = True
        if best[score] is None:
            warnings.append(
                "The best run has no two clusters to compare, so it is only the first that is not mostly noise."
            )
        elif score == "dbcv" and best[score] < _WEAK_DBCV and not is_sampled(self.points.cloud):
            warnings.append(f"No run has well separated clusters: the best DBCV is {best[score]:.2f}.")
        return None if best[score] is None else score

    def facts(self, warnings: list[str]) -> Facts:
        best_by, inertias = self._mark_the_best(warnings), self.inertias()
        if len(inertias) > 1 and min(inertias) == 2:
            # Without a point to its left, an elbow at 2 could never be found.
            inertias = {1: kmeans(self.points.cloud, Settings(1, 1, 1, 0))[1]} | inertias
        return {
            "runs": self.runs,
            "best_by": best_by,
            "elbow": elbow(list(inertias), list(inertias.values())),
            "agreement": [
                {"columns": [first, second], **_agreement(self._given[first], self._given[second])}
                for first, second in combinations(self._given, 2)
                if len(self.points.cloud)
            ],
            "scores_sampled": is_sampled(self.points.cloud),
        }

    def table(self) -> pa.Table:
        names = list(self.runs[0])
        return pa.Table.from_arrays([_column(name, [run[name] for run in self.runs]) for name in names], names)


def _agreement(first: Clustering, second: Clustering) -> Facts:
    return truth_scores(first.labels + 1, second.labels)


def _column(name: str, values: list[Any]) -> pa.Array:
    defined = np.array([value is not None for value in values])
    if name in _TEXTS:
        return arrow.where(defined, arrow.from_strings([value or "" for value in values]))
    dtype = bool if name == "best" else np.int64 if name in _WHOLE_NUMBERS else np.float64
    return arrow.from_numpy(np.array([value or 0 for value in values], dtype), defined)
