"""Clusters a table."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods.base import DensityMethod, Feature, Method
from dbscan_cli.engine.methods.kmeans import KMeans
from dbscan_cli.errors import DataError, UsageError, counted
from dbscan_cli.options.method import MethodOptions, TuningOptions
from dbscan_cli.options.points import PointOptions
from dbscan_cli.options.results import ResultOptions
from dbscan_cli.options.run import RunOptions
from dbscan_cli.pipeline.noise_limit import exceeds
from dbscan_cli.pipeline.result import Result, ResultPlan, check_result_options
from dbscan_cli.pipeline.stopwatch import Stopwatch
from dbscan_cli.pipeline.valid_points import read_valid_points
from dbscan_cli.points.advice import null_island_warnings
from dbscan_cli.points.columns import Selection, select_columns
from dbscan_cli.points.points import Points
from dbscan_cli.results.advice import method_warnings, outcome_warnings
from dbscan_cli.results.durations import least_duration, without_brief_clusters
from dbscan_cli.results.labelled import Labelled
from dbscan_cli.results.report import ClusterReport, describe_clustering, describe_fit, describe_input
from dbscan_cli.results.roles import Role
from dbscan_cli.tables.table import Table


@dataclass(frozen=True)
class ClusterOptions:
    """All the options of a run. They are checked against each other on creation, before a table is read."""

    method: MethodOptions
    tuning: TuningOptions
    points: PointOptions
    results: ResultOptions
    run: RunOptions
    saves_model: bool = False

    def __post_init__(self) -> None:
        method = self.method.build(self.tuning, self.points, self.run.seed)
        check_result_options(self.results, method, is_grouped=bool(self.points.by))
        if self.saves_model and Feature.SAVED_MODEL not in method.supports:
            raise UsageError(f"--save-model does not work with --method {method.name}.")
        if self.saves_model and self.points.time is not None:
            raise UsageError("--save-model does not work with --time.")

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


def cluster_rows(table: Table, options: ClusterOptions, check: Callable[[Points], None] | None = None) -> Result:
    """Clusters a table. `check` may refuse the points, before the work begins."""
    warnings, stopwatch = list(table.warnings), Stopwatch()
    with stopwatch.timing("read"):
        plan = ResultPlan(options.results, options.chosen_method(), table.names)
        columns = options.points.column_options(
            plan.named_columns, options.results.label_column, [options.method.given_eps()]
        )
        selection = select_columns(table, columns)
        method = options.chosen_method(selection)
        preprocessing = options.points.preprocessing(options.run.skips_invalid)
        fails_later = exceeds(options.results.max_noise, table.rows, table.rows)
        points = read_valid_points(table, selection, preprocessing, warnings, may_skip_all=fails_later)
        check_cluster_count(points.cloud, method)
        if check is not None:
            check(points)
        plan.prepare(points, options.run.skips_invalid, warnings)
        min_duration = options.method.given_min_duration()
        least = None if min_duration is None else least_duration(points, min_duration)

    with stopwatch.timing("cluster"):
        index, alternatives = NeighborIndex(points.cloud), None
        eps_is_auto = Feature.FIXED_EPS in method.supports and options.method.given_eps() is None
        if eps_is_auto and isinstance(method, DensityMethod) and len(points.cloud):
            from dbscan_cli.pipeline.suggestion import describe_alternatives, suggest

            suggestion = suggest(index, method.min_samples, warnings)
            method, alternatives = replace(method, eps=suggestion.eps), describe_alternatives(suggestion)
        fit = method.fit(index)
        if least is not None:
            fit = without_brief_clusters(fit, points, least)
        report: ClusterReport = {
            **describe_input(points, options.points.time_eps, warnings, stopwatch.seconds),
            **describe_fit(fit, points, eps_is_auto),
            **describe_clustering(fit.clustering),
        }
        if alternatives is not None:
            report["alternatives"] = alternatives
        if options.method.min_duration is not None:
            report["min_duration"] = options.method.min_duration
        warnings += null_island_warnings(points, fit.clustering.labels)
        warnings += method_warnings(fit, points) + options.outcome_warnings(report)
        result = plan.result(Labelled(points, fit, index, options.run.seed), report)
        index.release()
    return result


def check_cluster_count(cloud: Cloud, method: Method) -> None:
    if isinstance(method, KMeans) and 0 < len(cloud) < method.n_clusters:
        raise DataError(f"--n-clusters {method.n_clusters} is more than the table's {counted(len(cloud), 'row')}.")
