"""The steps of `cluster`: from a table and options to a result."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, cast

from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods.base import Capability, Fit, Method, RunSummary
from dbscan_cli.io.table import Table
from dbscan_cli.options.method import MethodOptions, TuningOptions
from dbscan_cli.options.points import PointOptions
from dbscan_cli.options.results import ResultOptions
from dbscan_cli.options.run import RunOptions
from dbscan_cli.pipeline.advice import advise, run_summary
from dbscan_cli.pipeline.limits import exceeds
from dbscan_cli.pipeline.plan import Plan, Request, choose_eps, choose_method, plan_points, possible_methods
from dbscan_cli.pipeline.result import Result, ResultPlan, check_result_options
from dbscan_cli.points.columns import Selection
from dbscan_cli.points.lookup import find_column
from dbscan_cli.points.points import Points
from dbscan_cli.progress import status
from dbscan_cli.results.durations import least_duration, without_brief_clusters
from dbscan_cli.results.labelled import Labelled, Role
from dbscan_cli.results.report import ClusterReport, describe_clustering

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
    explains: bool = True  # someone will read the summary or the report

    def __post_init__(self) -> None:
        needs_coordinates = {f"--add {each.name}": each.needs_coordinates for each in self.results.added_columns()}
        needs_coordinates |= {"--save-model": self.saves_model, "--track": self.tracks}
        self.points.refuse_for_metric(needs_coordinates, {"--outline": self.results.outline})
        first, *others = self.possible_methods()
        if not others:
            self.build(first)

    def possible_methods(self) -> list[type[Method]]:
        return possible_methods(self.method, self.tuning, self.points)

    def build(self, kind: type[Method], selection: Selection | None = None) -> Method:
        """Returns a method of this kind, and refuses options that it does not support. An eps needs the columns."""
        method = self.method.build(kind, self.tuning, self.points, self.run.seed)
        check_result_options(self.results, method, is_grouped=bool(self.points.by))
        if (eps := self.method.given_eps()) is not None and selection is not None:
            return replace(method, eps=selection.eps(eps))
        return method

    def request(self, names: list[str]) -> Request:
        """Returns what the plan may know of the options, for a table with these columns."""
        labels = {"--truth": self.results.truth, "--propagate": self.results.propagate}
        reserved = [find_column(names, name, option) for option, name in labels.items() if name is not None]
        follows_tracks = Capability.TRACKS in self.possible_methods()[0].supports
        eps = [self.method.given_eps()]
        return Request(self.points, self.run, eps, reserved, self.results.label_column, follows_tracks)

    def summary(self, report: ClusterReport) -> RunSummary:
        """Returns what is needed to judge whether the reported result is what the user wanted."""
        roles = self.results.roles()
        seeks_anomalies = self.saves_model or self.results.max_noise is not None or Role.NOISE in roles
        return run_summary(report, seeks_anomalies, seeks_duplicates=Role.REPRESENTATIVE in roles)


def cluster_rows(
    table: Table, options: ClusterOptions, check: Callable[[Points], None] | None = None, track: "Track | None" = None
) -> Result:
    """Clusters a table. `check` may refuse the points before the work begins. `track` is what an earlier run left."""
    with status.timing("read"):
        plan, method = _plan(table, options, track)
        result_plan = ResultPlan(options.results, method, plan.points.table.names)
        result_plan.prepare(plan.points, check)
        min_duration = least_duration(plan.points, options.method.given_min_duration())
        points, method = _along_tracks(plan.points, method, options, min_duration)
    with status.timing("cluster"):
        index = NeighborIndex(points.cloud)
        method, choices = choose_eps(plan, index, method, options.method.noise)
        fit = without_brief_clusters(method.fit(index), points, min_duration)
        if "noise_share" in choices and options.explains:
            from dbscan_cli.pipeline.suggestion import rounded_eps

            choices["rounded_eps"] = [rounded_eps(fit)]
        labelled, tracked = _number_clusters(points, fit, options, track)
        report = _report(plan, labelled, options, tracked, choices)
        advise(plan, labelled, options.summary(report), report, options.method, options.tuning)
        result = result_plan.result(labelled, report, tracked)
        index.release()
    return result


def _plan(table: Table, options: ClusterOptions, track: "Track | None") -> tuple[Plan, Method]:
    """Returns the points, and the method with any given eps in their units."""
    is_named = options.method.method is not None
    holder = track if track is not None and track.holds_method else None
    if holder is not None:
        options = replace(options, method=replace(options.method, method=holder.model.method.name))
    fails_later = exceeds(options.results.max_noise, table.rows, table.rows)
    plan = plan_points(table, options.request(table.names), track, may_skip_all=fails_later)
    possible = options.possible_methods()
    method = options.build(possible[0] if is_named else choose_method(plan, possible, holder), plan.points.selection)
    if track is not None:
        method = track.method(method, options.method, plan.points)
    method.check(plan.points.cloud)
    return plan, method


def _along_tracks(
    points: Points, method: Method, options: ClusterOptions, min_duration: float | None
) -> tuple[Points, Method]:
    """Gives a method for tracks its durations. Scores and predictions use only points within --min-duration in time."""
    if Capability.TRACKS not in method.supports or min_duration is None:
        return points, method
    durations: dict[str, Any] = {"min_duration": min_duration}
    if options.points.time_eps is not None:
        durations["max_gap"] = points.cloud.time_eps
    preprocessing = replace(points.preprocessing, time_eps=options.method.given_min_duration())
    points = replace(points, cloud=replace(points.cloud, time_eps=min_duration), preprocessing=preprocessing)
    return points, replace(method, **durations)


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
    plan: Plan,
    labelled: Labelled,
    options: ClusterOptions,
    tracked: "Tracked | None",
    choices: dict[str, Any],
) -> ClusterReport:
    report = {
        **plan.report(),
        **labelled.fit.report(labelled.points),
        **choices,
        **describe_clustering(labelled.clustering),
    }
    if any(each["value"] == "manifold" and each["source"] == "rule" for each in plan.decisions):
        report["method_auto"] = True
    if options.method.min_duration is not None:
        report["min_duration"] = options.method.min_duration
    if tracked is not None:
        report |= {"changes": tracked.changes, "next_id": tracked.next_id}
    return cast(ClusterReport, report)
