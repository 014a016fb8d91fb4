"""Runs several methods and settings on one table, and scores them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from time import perf_counter

from dbscan_cli.diagnostics import collecting_warnings
from dbscan_cli.engine.borders import Border
from dbscan_cli.engine.clustering import Clustering
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods.base import DEFAULT_MIN_SAMPLES, Capability, Method
from dbscan_cli.engine.methods.dbscan import DBSCAN
from dbscan_cli.engine.suggest.ladder import around
from dbscan_cli.errors import shell_words
from dbscan_cli.io.table import Table
from dbscan_cli.options.compare import CompareOptions
from dbscan_cli.options.flags import entries
from dbscan_cli.options.method import TuningOptions, build_method, option_name
from dbscan_cli.options.points import PointOptions
from dbscan_cli.options.run import RunOptions
from dbscan_cli.pipeline.plan import Plan, Request, plan_points, prefers_manifold
from dbscan_cli.pipeline.suggestion import choose_for_noise, rounded_eps, suggest
from dbscan_cli.points.columns import Selection
from dbscan_cli.points.lookup import check_new_columns, find_column, find_columns
from dbscan_cli.points.points import Points
from dbscan_cli.points.units import format_eps
from dbscan_cli.progress import status
from dbscan_cli.results.scores import CompareReport, Comparison

_CLUSTER_COUNTS = range(2, 11)


@dataclass(frozen=True, eq=False)
class CompareResult:
    points: Points
    report: CompareReport
    clusterings: dict[str, Clustering]  # by the name of the run's column; empty unless they were asked for


def compare_runs(
    table: Table,
    options: CompareOptions,
    tuning: TuningOptions,
    point_options: PointOptions,
    run: RunOptions,
    adds_columns: bool,
    keeps_clusterings: bool,
) -> CompareResult:
    with status.timing("read"):
        truth = None if options.truth is None else find_column(table.names, options.truth, "--truth")
        label_columns = find_columns(table.names, options.labels or (), "--labels")
        spoken_for = label_columns if truth is None else [truth, *label_columns]
        given = options.eps_values() if options.eps else []
        plan = plan_points(table, Request(point_options, run, given, spoken_for, options.label_column))
        points, selection = plan.points, plan.points.selection

    with status.timing("cluster"):
        index = NeighborIndex(points.cloud)
        shared = tuning.given() | {"seed": run.seed}
        kinds = options.methods(tuning, point_options, prefers_manifold(points))
        methods = _methods(index, options, kinds, shared, selection)
        names = [f"{options.label_column}_{number + 1}" for number in range(len(methods) + len(label_columns))]
        if adds_columns:
            check_new_columns(table.names, names)
        comparison = Comparison(points, truth, label_columns, run.seed, adds_columns or keeps_clusterings)
        common = plan.report()
        for method in methods:
            started = perf_counter()
            fit = method.fit(index)
            seconds = perf_counter() - started
            if options.noise and isinstance(method, DBSCAN):
                method = replace(method, eps=rounded_eps(fit))
                common.setdefault("rounded_eps", []).append(method.required_eps())
            comparison.add_fit(fit, seconds, shell_words(_arguments(method, plan)))
        comparison.add_label_columns()
        report = comparison.report(common)
    return CompareResult(points, report, dict(zip(names, comparison.clusterings, strict=False)))


def _arguments(method: Method, plan: Plan) -> list[str]:
    """Returns the options that make `cluster` run this method."""
    points, arguments = plan.points, ["--method", method.name]
    for parameter in fields(method):
        value = getattr(method, parameter.name)
        if parameter.name == "eps" and value is not None:
            arguments += ["--eps", format_eps(value, points.eps_unit, points.selection.unit_metres)]
        elif parameter.name in set(method.parameter_names()) - {"seed"} and value != parameter.default:
            arguments += [option_name(parameter.name)] if value is True else [option_name(parameter.name), str(value)]
    is_set_by_eps = plan.request.eps_units & {"", "sd"} and not plan.request.points.scale
    if is_set_by_eps and method.eps is None:
        arguments += ["--scale", points.scale_name]
    return [*arguments, *plan.arguments(with_eps=method.eps is not None)]


def _methods(
    index: NeighborIndex,
    options: CompareOptions,
    kinds: list[type[Method]],
    shared: dict[str, object],
    selection: Selection,
) -> list[Method]:
    """Returns each method with each combination of its parameters, in the order of the runs."""

    cloud = index.cloud

    @cache
    def suggested(min_samples: int) -> float:
        with collecting_warnings():  # the other runs show whether the suggestion is doubtful
            return suggest(index, min_samples).eps

    def eps_values(kind: type[Method], min_samples: int) -> Sequence[float | None]:
        basis = min_samples if options.min_samples else DEFAULT_MIN_SAMPLES
        if not options.eps and Capability.FIXED_EPS not in kind.supports:
            return [None]
        if not options.eps:
            return around(suggested(basis), kind.compared_eps_factors)
        return [suggested(basis) if eps is None else selection.eps(eps) for eps in options.eps_values()]

    def settings(kind: type[Method]) -> list[dict[str, object]]:
        if Capability.CENTRES in kind.supports:
            counts = options.cluster_counts() or [count for count in _CLUSTER_COUNTS if count <= max(len(cloud), 2)]
            return [{"n_clusters": count} for count in counts]
        if "min_samples" not in kind.parameter_names():
            return [{}]
        if options.noise and kind is DBSCAN:
            given: Sequence[int | None] = options.min_samples_values() or [None]
            chosen = (
                choose_for_noise(index, share, each, shared.get("border") is Border.NOISE)
                for share in entries(options.noise)
                for each in given
            )
            return [{"eps": eps, "min_samples": min_samples} for eps, min_samples in chosen]
        placed = [
            (place, eps, min_samples)
            for min_samples in options.min_samples_values() or [kind.compared_min_samples]
            for place, eps in enumerate(eps_values(kind, min_samples))
        ]
        placed.sort(key=lambda entry: entry[0])
        return [{"eps": eps, "min_samples": min_samples} for _, eps, min_samples in placed]

    methods = [build_method(kind, shared | setting) for kind in kinds for setting in settings(kind)]
    for method in methods:
        method.check(cloud)
    return methods
