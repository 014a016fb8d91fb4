"""Clusters a table."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from dbscan_cli.diagnostics import warn
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods.base import DensityMethod, Feature, Method
from dbscan_cli.engine.methods.kmeans import KMeans
from dbscan_cli.errors import DataError, counted
from dbscan_cli.io.table import Table
from dbscan_cli.options.method import MethodOptions, TuningOptions
from dbscan_cli.options.points import PointOptions
from dbscan_cli.options.results import ResultOptions
from dbscan_cli.options.run import RunOptions
from dbscan_cli.pipeline.noise_limit import exceeds
from dbscan_cli.pipeline.result import Result, ResultPlan, check_result_options
from dbscan_cli.pipeline.stopwatch import Stopwatch
from dbscan_cli.pipeline.valid_points import read_valid_points
from dbscan_cli.points.advice import warn_of_null_island
from dbscan_cli.points.columns import Selection, select_columns
from dbscan_cli.points.points import Points
from dbscan_cli.results.advice import method_warnings, outcome_warnings
from dbscan_cli.results.durations import least_duration, without_brief_clusters
from dbscan_cli.results.labelled import Labelled
from dbscan_cli.results.report import ClusterReport, describe_clustering, describe_fit, describe_input
from dbscan_cli.results.roles import Role

if TYPE_CHECKING:
    from dbscan_cli.pipeline.track import Track


@dataclass(frozen=True, eq=False)
class ClusterOptions:
    """All the options of a run. They are checked against each other on creation, before a table is read."""

    method: MethodOptions
    tuning: TuningOptions
    points: PointOptions
    results: ResultOptions
    run: RunOptions
    saves_model: bool = False
    tracks: bool = False

    def __post_init__(self) -> None:
        method = self.method.build(self.tuning, self.points, self.run.seed)
        check_result_options(self.results, method, is_grouped=bool(self.points.by))

    def chosen_method(self, selection: Selection | None = None) -> Method:
        """Returns the method. It has the eps that was given once the columns, and so the unit, are known."""
        method, eps = self.method.build(self.tuning, self.points, self.run.seed), self.method.given_eps()
        if isinstance(method, DensityMethod) and eps is not None and selection is not None:
            return replace(method, eps=selection.eps(eps))
        return method

    def outcome_warnings(self, report: ClusterReport) -> list[str]:
        # Removing duplicates leaves mostly noise, and looking for anomalies often one cluster.
        roles = self.results.roles()
        seeks_anomalies = self.saves_model or self.results.max_noise is not None or Role.NOISE in roles
        return outcome_warnings(report, expects_noise=Role.REPRESENTATIVE in roles, expects_one_cluster=seeks_anomalies)


def cluster_rows(
    table: Table, options: ClusterOptions, check: Callable[[Points], None] | None = None, track: "Track | None" = None
) -> Result:
    """Clusters a table. `check` may refuse the points, before the work begins. `track` is what an earlier run left."""
    stopwatch = Stopwatch()
    with stopwatch.timing("read"):
        plan = ResultPlan(options.results, options.chosen_method(), table.names)
        points, method = _points_and_method(table, options, plan, track)
        check_cluster_count(points.cloud, method)
        if check is not None:
            check(points)
        plan.prepare(points)
        min_duration = options.method.given_min_duration()
        least = None if min_duration is None else least_duration(points, min_duration)

    with stopwatch.timing("cluster"):
        index, alternatives, followed = NeighborIndex(points.cloud), None, None
        eps_is_auto = Feature.FIXED_EPS in method.supports and isinstance(method, DensityMethod) and method.eps is None
        if eps_is_auto and isinstance(method, DensityMethod) and len(points.cloud):
            from dbscan_cli.pipeline.suggestion import describe_alternatives, suggest

            suggestion = suggest(index, method.min_samples)
            method, alternatives = replace(method, eps=suggestion.eps), describe_alternatives(suggestion)
        fit = method.fit(index)
        if least is not None:
            fit = without_brief_clusters(fit, points, least)
        if options.tracks:
            from dbscan_cli.pipeline.track import first_run

            followed = first_run(fit) if track is None else track.follow(points, fit)
            fit = followed.fit
        report: ClusterReport = {
            **describe_input(points, options.points.time_eps, stopwatch.seconds),
            **describe_fit(fit, points, eps_is_auto),
            **describe_clustering(fit.clustering),
        }
        if alternatives is not None:
            report["alternatives"] = alternatives
        if options.method.min_duration is not None:
            report["min_duration"] = options.method.min_duration
        labelled = Labelled(points, fit, index, options.run.seed, options.results.assign_noise)
        if followed is not None:
            labelled = replace(labelled, ids=followed.ids)
            report["changes"], report["next_id"] = followed.changes, followed.next_id
        warn_of_null_island(points, fit.clustering.labels, labelled.numbers)
        for warning in method_warnings(fit, points) + options.outcome_warnings(report):
            warn(warning)
        result = plan.result(labelled, report)
        index.release()
    return result


def _points_and_method(
    table: Table, options: ClusterOptions, plan: ResultPlan, track: "Track | None"
) -> tuple[Points, Method]:
    results, preprocessing = options.results, options.points.preprocessing()
    columns = options.points.column_options(plan.named_columns, results.label_column, [options.method.given_eps()])
    selection = select_columns(table, columns)
    if track is not None:
        selection = track.selection(table, selection, options.method)
        preprocessing = track.preprocessing(preprocessing, keeps_scaling=not options.points.scale)
    method = options.chosen_method(selection)
    fails_later = exceeds(results.max_noise, table.rows, table.rows)
    points = read_valid_points(table, selection, preprocessing, may_skip_all=fails_later)
    if track is None:
        return points, method
    return track.checked(points), track.method(method, options.method, points)


def check_cluster_count(cloud: Cloud, method: Method) -> None:
    if isinstance(method, KMeans) and 0 < len(cloud) < method.n_clusters:
        raise DataError(f"--n-clusters {method.n_clusters} is more than the table's {counted(len(cloud), 'row')}.")
