"""Measures a table's k-distances, and suggests an eps."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dbscan_cli.diagnostics import collecting_warnings
from dbscan_cli.engine.histograms import count_histogram, distance_histogram, suggest_min_samples
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods.base import DEFAULT_MIN_SAMPLES
from dbscan_cli.engine.methods.dbscan import DBSCAN
from dbscan_cli.engine.suggest.curve import eps_curve, noise_shares
from dbscan_cli.engine.suggest.ladder import around
from dbscan_cli.engine.suggest.rule import Suggestion
from dbscan_cli.engine.suggest.subsets import thinned, with_fewer_weightless_rows
from dbscan_cli.io.table import Table
from dbscan_cli.options.method import KdistOptions
from dbscan_cli.options.points import PointOptions
from dbscan_cli.options.run import RunOptions
from dbscan_cli.pipeline.plan import Plan, Request, plan_points
from dbscan_cli.pipeline.suggestion import choose_for_noise, describe_alternatives, rounded_eps, suggest
from dbscan_cli.points.lookup import check_new_columns
from dbscan_cli.points.points import Points
from dbscan_cli.points.units import parse_share
from dbscan_cli.progress import status
from dbscan_cli.results.labelled import as_table, point_column
from dbscan_cli.results.report import (
    Candidate,
    EpsChart,
    KdistCharts,
    KdistReport,
    Stretch,
    describe_outcome,
)

_NEGLIGIBLE_SHARE = 0.001
_QUANTILES = {"min": 0, "25%": 0.25, "50%": 0.5, "75%": 0.75, "90%": 0.9, "99%": 0.99, "max": 1}


@dataclass(frozen=True, eq=False)
class KdistResult:
    plan: Plan
    report: KdistReport
    added: pa.Table | None = None
    charts: KdistCharts | None = None

    @property
    def points(self) -> Points:
        return self.plan.points


def measure_k_distances(
    table: Table, options: KdistOptions, point_options: PointOptions, run: RunOptions, adds_column: bool, explains: bool
) -> KdistResult:
    """Suggests an eps. `adds_column` adds each row's k-distance, and `explains` adds the charts and full report."""
    point_options.check_time_window()
    min_samples = options.given_min_samples() or DEFAULT_MIN_SAMPLES
    with status.timing("read"):
        if adds_column:
            check_new_columns(table.names, [options.label_column])
        given = options.given_eps()
        plan = plan_points(table, Request(point_options, run, [given], label_column=options.label_column))
        points = plan.points
        counted_eps = None if given is None else points.selection.eps(given)

    with status.timing("cluster"):
        index, added, charts = NeighborIndex(points.cloud), None, None
        report: KdistReport = {**plan.report(), "eps": None, "min_samples": min_samples}
        if options.noise is not None:
            eps, min_samples = choose_for_noise(index, options.noise, options.given_min_samples())
            report["eps"], report["min_samples"] = eps, min_samples
            report["noise_share"] = float(parse_share(options.noise))
            if explains:
                report["rounded_eps"] = [rounded_eps(DBSCAN(eps=eps, min_samples=min_samples).fit(index))]
                with collecting_warnings():  # the suggestion only supplies the curves
                    suggestion = suggest(index, min_samples)._replace(eps=eps)
                report["knee"], report["alternatives"] = suggestion.knee, []
                charts = _explain(index, report, suggestion, None)
        elif table.rows or not adds_column:
            suggestion = suggest(index, min_samples)
            report["eps"], report["knee"] = suggestion.eps, suggestion.knee
            report["alternatives"] = describe_alternatives(suggestion)
            if options.eps is not None and counted_eps is None:  # --eps auto
                counted_eps = suggestion.eps
            if explains:
                charts = _explain(index, report, suggestion, counted_eps)
        if adds_column:
            added = as_table({options.label_column: point_column(points, index.k_distances(min_samples))})
    return KdistResult(plan, report, added, charts)


def _explain(
    index: NeighborIndex, report: KdistReport, suggestion: Suggestion, counted_eps: float | None
) -> KdistCharts:
    """Fills in the report, and returns what the charts show."""
    min_samples = report["min_samples"]
    distances = index.k_distances_by_slot(min_samples)
    finite = np.sort(distances[np.isfinite(distances)])  # which halves the time for the quantiles
    report["undefined"] = len(distances) - len(finite)
    report["quantiles"] = dict(zip(_QUANTILES, np.quantile(finite, list(_QUANTILES.values())).tolist(), strict=True))
    report["candidates"] = []
    # The largest goes first, so that a search can reuse the pairs that it found.
    for eps in reversed(around(suggestion.eps, DBSCAN.compared_eps_factors)):
        clustering = DBSCAN(eps=eps, min_samples=min_samples).fit(index).clustering
        report["candidates"].insert(0, Candidate(eps=eps, **describe_outcome(clustering)))
    counts = None
    if counted_eps is not None:
        neighbours = index.neighbour_counts(counted_eps)
        report["counted_eps"], report["suggested_min_samples"] = counted_eps, suggest_min_samples(neighbours)
        counts = count_histogram(neighbours)
    by_eps = _eps_chart(index, min_samples, suggestion)
    report["lasting"] = []
    for plateau in suggestion.lasting:
        clusters = round(float(np.interp(plateau.eps, by_eps.eps, by_eps.clusters)))
        report["lasting"].append(Stretch(eps=plateau.eps, low=plateau.low, high=plateau.high, clusters=clusters))
    return KdistCharts(finite, distance_histogram(index.nearest_distances()), counts, by_eps)


def _eps_chart(index: NeighborIndex, min_samples: int, suggestion: Suggestion) -> EpsChart:
    """Returns the number of clusters and the share of noise at each eps."""
    curve, measured, measured_min_samples = suggestion.curve, suggestion.measured, suggestion.min_samples
    # The suggestion ignores duplicates, but the chart must show what DBSCAN finds with them, unless they are few.
    if suggestion.duplicate_share > _NEGLIGIBLE_SHARE:
        measured, measured_min_samples = thinned(with_fewer_weightless_rows(index), min_samples)
        tree = measured.spanning_tree(measured_min_samples)
        curve = eps_curve(tree, np.sort(tree.cores), curve.eps)
    noise = noise_shares(measured.search(None, min_samples), measured.cores(measured_min_samples), curve.eps)
    return EpsChart(curve.eps, curve.clusters, noise, measured is not index or not curve.is_measured.all())
