"""Warns of a result that is probably not what the user wanted, and names the command to try next."""

from dataclasses import replace
from typing import NamedTuple

from dbscan_cli.diagnostics import warn
from dbscan_cli.engine.methods.base import Capability, Method, RunSummary
from dbscan_cli.errors import shell_words
from dbscan_cli.options.flags import as_arguments
from dbscan_cli.options.method import MethodOptions, TuningOptions
from dbscan_cli.pipeline.plan import Plan
from dbscan_cli.points.advice import warn_of_null_island
from dbscan_cli.points.features import is_table_of_features
from dbscan_cli.points.points import Points
from dbscan_cli.results.durations import warn_of_moving_stops
from dbscan_cli.results.labelled import Labelled
from dbscan_cli.results.report import ClusterReport, eps_text, point_count

_LEAVE_OUT = "Leave --eps out, and it is chosen for you"
_SEGMENTS = 4  # a number that people commonly start from, where the rows suggest none
_K_MEANS = MethodOptions(method="kmeans", n_clusters=_SEGMENTS)


class Advice(NamedTuple):
    problem: str
    remedy: str
    options: MethodOptions  # of the run to try next


def run_summary(report: ClusterReport, seeks_anomalies: bool, seeks_duplicates: bool) -> RunSummary:
    # Near-duplicates, hotspots and bursts in time are the few rows that stand out from the noise.
    has_time = report["time"] is not None or report["eps_unit"] == "s"
    return RunSummary(
        points=point_count(report),
        clusters=report["clusters"],
        noise=report["noise"],
        largest=report["largest"][0]["size"] if report["largest"] else 0,
        is_weighted=report["weight"] is not None,
        eps_text=eps_text(report["eps"] or 0, report),
        expects_noise=seeks_duplicates or has_time or "noise_share" in report,
        expects_one_cluster=seeks_anomalies or "noise_share" in report,
    )


def advise(
    plan: Plan,
    labelled: Labelled,
    run: RunSummary,
    report: ClusterReport,
    options: MethodOptions,
    tuning: TuningOptions,
) -> None:
    """Gives the warnings, and adds to the report the options of a better run, if one is known."""
    points, method = labelled.points, labelled.fit.method
    warn_of_null_island(points, labelled.clustering.labels, labelled.numbers)
    if options.min_duration is not None and points.selection.time is not None and has_fixed_eps(method):
        warn_of_moving_stops(labelled)
    if not run.points:
        return
    if report.get("natural_groups") is False and run.points >= _SEGMENTS:
        report["next"] = shell_words([*as_arguments(_K_MEANS), *plan.arguments(with_eps=False)])
    elif own := labelled.fit.advice(run, points):
        warn(own)
    elif has_fixed_eps(method) and (advice := eps_advice(run, points, options)):
        warn(f"{advice.problem}. {advice.remedy}.")
        kept = [] if advice.options is _K_MEANS else as_arguments(tuning)
        report["next"] = shell_words([*as_arguments(advice.options), *kept, *plan.arguments(with_eps=False)])


def has_fixed_eps(method: Method) -> bool:
    return Capability.FIXED_EPS in method.supports and Capability.TRACKS not in method.supports


def eps_advice(run: RunSummary, points: Points, given: MethodOptions) -> Advice | None:
    """Returns what to do about an eps that leaves nearly all rows as noise, or in one cluster."""
    if points.cloud.metric.is_given:  # most records have no duplicate, and only the user knows a good threshold
        return None
    is_chosen, chosen = given.given_eps() is None, replace(given, eps=None)
    if run.noise >= 0.9 * run.points and not run.expects_noise:
        problem = f"{run.noise / run.points:.0%} of the rows are noise"
        if is_chosen:
            return Advice(problem, "To allow less, pass --noise", replace(chosen, method=None, noise="10%"))
        if points.scaling is None and is_table_of_features(points.table, points.selection):
            problem += ", and a plain --eps is in the columns' own units"
        return Advice(problem, _LEAVE_OUT, chosen)
    if run.largest >= 0.95 * run.points and not run.expects_one_cluster:
        problem = f"One cluster holds {run.largest / run.points:.0%} of the rows"
        if points.crs is not None:
            hotspots = replace(chosen, method=None, min_samples=None, noise="90%")
            return Advice(problem, "For the hotspots in it, pass --noise 90%", hotspots)
        if not is_chosen:
            return Advice(problem, _LEAVE_OUT, chosen)
        if given.method is None and given.min_samples is None and is_table_of_features(points.table, points.selection):
            return Advice(problem, "K-Means divides them anyway", _K_MEANS)
    return None
