"""The steps of `cluster`: from a table and options to a result."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self, cast

from dbscan_cli.diagnostics import warn
from dbscan_cli.engine.borders import Border
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods import METHODS
from dbscan_cli.engine.methods.base import Capability, Fit, Method, RunSummary
from dbscan_cli.engine.methods.dbscan import DBSCAN
from dbscan_cli.engine.methods.manifold import MANY_DIMENSIONS, Manifold
from dbscan_cli.errors import UsageError
from dbscan_cli.io.table import Table
from dbscan_cli.options.method import MethodOptions, TuningOptions
from dbscan_cli.options.points import PointOptions
from dbscan_cli.options.results import ResultOptions
from dbscan_cli.options.run import RunOptions
from dbscan_cli.pipeline.limits import exceeds, read_valid_points
from dbscan_cli.pipeline.result import Result, ResultPlan, check_result_options
from dbscan_cli.points.advice import warn_of_null_island
from dbscan_cli.points.columns import Selection, select_columns
from dbscan_cli.points.points import Points
from dbscan_cli.points.units import parse_share
from dbscan_cli.progress import status
from dbscan_cli.results.durations import least_duration, name_by_start, warn_of_moving_stops, without_brief_clusters
from dbscan_cli.results.labelled import Labelled, Role
from dbscan_cli.results.report import ClusterReport, describe_clustering, describe_input, eps_text, point_count

if TYPE_CHECKING:
    from dbscan_cli.model.ids import Tracked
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
        self.chosen_method()

    def chosen_method(self, selection: Selection | None = None) -> Method:
        """Returns the method. It has the given eps only once the columns, and so the unit of distance, are known.

        Without --method this is DBSCAN, unless only the manifold method takes the options. `_default_method` decides
        finally, once the points are read.
        """
        if self.method.method is not None:
            method = self._checked(METHODS[self.method.method])
        else:
            needs_manifold = not self.suits(DBSCAN) and self.suits(Manifold) and not self.seeks_anomalies
            method = self._checked(Manifold if needs_manifold else DBSCAN)
        if (eps := self.method.given_eps()) is not None and selection is not None:
            return replace(method, eps=selection.eps(eps))
        return method

    def _checked(self, kind: type[Method]) -> Method:
        """Builds a method of this kind. Raises a UsageError for an option that it does not support."""
        method = self.method.build(kind, self.tuning, self.points, self.run.seed)
        check_result_options(self.results, method, is_grouped=bool(self.points.by))
        return method

    def suits(self, kind: type[Method]) -> bool:
        """Returns whether the method supports all of the options."""
        try:
            self._checked(kind)
        except UsageError:
            return False
        roles = self.results.roles()
        return Capability.BORDER in kind.supports or Role.BORDER not in roles or Role.CORE in roles

    def with_method(self, name: str) -> Self:
        return replace(self, method=replace(self.method, method=name))

    @property
    def seeks_anomalies(self) -> bool:
        return self.saves_model or self.results.max_noise is not None or Role.NOISE in self.results.roles()

    def summary(self, report: ClusterReport) -> RunSummary:
        """Returns what a method needs to judge whether the reported result is what the user wanted."""
        # Near-duplicates, hotspots and bursts in time are the few rows that stand out from the noise.
        seeks_few_rows = Role.REPRESENTATIVE in self.results.roles() or self.method.noise is not None
        has_time = report["time"] is not None or report["eps_unit"] == "s"
        return RunSummary(
            points=point_count(report),
            clusters=report["clusters"],
            noise=report["noise"],
            largest=report["largest"][0]["size"] if report["largest"] else 0,
            is_weighted=report["weight"] is not None,
            eps_text=eps_text(report["eps"] or 0, report),
            expects_noise=seeks_few_rows or has_time,
            expects_one_cluster=self.seeks_anomalies or report.get("eps_auto", False),
        )


def cluster_rows(
    table: Table, options: ClusterOptions, check: Callable[[Points], None] | None = None, track: "Track | None" = None
) -> Result:
    """Clusters a table. `check` may refuse the points before the work begins. `track` is what an earlier run left."""
    if track is not None and options.method.method is None:
        options = options.with_method(track.model.method.name)
    with status.timing("read"):
        plan = ResultPlan(options.results, options.chosen_method(), table.names)
        points, method = _read_points(table, options, plan, track)
        method, method_report = _default_method(method, options, points)
        method.check(points.cloud)
        plan.prepare(points, check)
        min_duration = least_duration(points, options.method.given_min_duration())
        points, method = _along_tracks(points, method, options, min_duration)
    with status.timing("cluster"):
        index = NeighborIndex(points.cloud)
        method, eps_report = _choose_eps(method, index, options)
        fit = without_brief_clusters(method.fit(index), points, min_duration)
        labelled, tracked = _number_clusters(points, fit, options, track)
        report = _report(labelled, options, tracked, method_report | eps_report)
        _warn_of_poor_result(labelled, options, report)
        result = plan.result(labelled, report, tracked)
        if points.times is not None:
            name_by_start(labelled, report)
        index.release()
    return result


def _read_points(
    table: Table, options: ClusterOptions, plan: ResultPlan, track: "Track | None"
) -> tuple[Points, Method]:
    """Returns the points, and the method with its eps in their units. A tracked run takes over the earlier settings."""
    results, preprocessing = options.results, options.points.preprocessing()
    columns = options.points.column_options(plan.named_columns, results.label_column, [options.method.given_eps()])
    if Capability.TRACKS in options.chosen_method().supports and not columns.by:
        columns = replace(columns, by=table.track_columns)
    if track is not None:
        preprocessing = track.preprocessing(table, preprocessing, keeps_scaling=not options.points.scale)
    preprocessing.annotate(table)
    selection = select_columns(table, columns)
    if track is not None:
        selection = track.selection(table, selection, options.method)
    method = options.chosen_method(selection)
    fails_later = exceeds(results.max_noise, table.rows, table.rows)
    run = options.run if track is None else options.run.with_saved_fill(track.model.fills)
    with run.applied():
        points = read_valid_points(table, selection, preprocessing, may_skip_all=fails_later)
    if table.rows and not len(points.cloud) and not points.skipped and preprocessing.where:
        warn("No row passes --where.")
    if track is None:
        return points, method
    return track.checked(points), track.method(method, options.method, points)


def _default_method(method: Method, options: ClusterOptions, points: Points) -> tuple[Method, dict[str, Any]]:
    """Chooses the method if none is named. Also returns the report's keys about the choice."""
    if options.method.method is not None:
        return method, {}
    is_wide = points.unscaled.shape[1] >= MANY_DIMENSIONS and options.suits(Manifold)
    if is_wide and not options.seeks_anomalies:
        return options.with_method(Manifold.name).chosen_method(), {"method_auto": True}
    method = options.with_method(DBSCAN.name).chosen_method(points.selection)
    return method, {"other_method": Manifold.name} if is_wide else {}


def _along_tracks(
    points: Points, method: Method, options: ClusterOptions, min_duration: float | None
) -> tuple[Points, Method]:
    """Gives a method for tracks its two durations. Its outlier scores and models then look --min-duration around."""
    if Capability.TRACKS not in method.supports or min_duration is None:
        return points, method
    durations: dict[str, Any] = {"min_duration": min_duration}
    if options.points.time_eps is not None:
        durations["max_gap"] = points.cloud.time_eps
    preprocessing = replace(points.preprocessing, time_eps=options.method.given_min_duration())
    points = replace(points, cloud=replace(points.cloud, time_eps=min_duration), preprocessing=preprocessing)
    return points, replace(method, **durations)


def _choose_eps(method: Method, index: NeighborIndex, options: ClusterOptions) -> tuple[Method, dict[str, Any]]:
    """Chooses eps for a method that needs one and has none. Also returns the report's keys about the choice."""
    if Capability.FIXED_EPS not in method.supports or method.eps is not None:
        return method, {}
    if not len(index.cloud):
        return method, {"eps_auto": True}
    from dbscan_cli.pipeline.suggestion import choose_for_noise, describe_alternatives, suggest

    if (noise := options.method.noise) is not None:
        given = method.min_samples if "min_samples" in method.given else None
        eps, min_samples = choose_for_noise(index, noise, given, options.tuning.border is Border.NOISE)
        return replace(method, eps=eps, min_samples=min_samples), {
            "eps_auto": True,
            "noise_share": float(parse_share(noise)),
        }
    suggestion = suggest(index, method.min_samples or 1)
    return replace(method, eps=suggestion.eps), {"eps_auto": True, "alternatives": describe_alternatives(suggestion)}


def _number_clusters(
    points: Points, fit: Fit, options: ClusterOptions, track: "Track | None"
) -> tuple[Labelled, "Tracked | None"]:
    """Numbers the clusters from 0, or under --track gives them their lasting ids."""
    labelled = Labelled(points, fit, options.run.seed, options.results.assign_noise)
    if not options.tracks:
        return labelled, None
    from dbscan_cli.model.ids import assign_ids

    status.begin("Matching clusters")
    tracked = assign_ids(points, fit, None if track is None else track.model)
    return replace(labelled, fit=tracked.fit, ids=tracked.ids), tracked


def _report(
    labelled: Labelled,
    options: ClusterOptions,
    tracked: "Tracked | None",
    choices: dict[str, Any],
) -> ClusterReport:
    report = {
        **describe_input(labelled.points, options.points.time_eps),
        **labelled.fit.report(labelled.points),
        **choices,
        **describe_clustering(labelled.clustering),
    }
    if options.method.min_duration is not None:
        report["min_duration"] = options.method.min_duration
    if tracked is not None:
        report |= {"changes": tracked.changes, "next_id": tracked.next_id}
    return cast(ClusterReport, report)


def _warn_of_poor_result(labelled: Labelled, options: ClusterOptions, report: ClusterReport) -> None:
    warn_of_null_island(labelled.points, labelled.clustering.labels, labelled.numbers)
    if point_count(report) and (advice := labelled.fit.advice(options.summary(report), labelled.points)):
        warn(advice)
    is_track = options.method.min_duration is not None and options.points.time is not None
    if is_track and Capability.FIXED_EPS in labelled.fit.method.supports:
        warn_of_moving_stops(labelled)
