"""Chooses eps when none is given, with a warning if the choice is doubtful and an error if there is none."""

from dataclasses import replace
from decimal import ROUND_CEILING, Context

import numpy as np

from dbscan_cli.diagnostics import warn
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods.base import DEFAULT_MIN_SAMPLES, Fit
from dbscan_cli.engine.suggest.noise import eps_for_noise
from dbscan_cli.engine.suggest.rule import Doubt, Suggestion, suggest_eps
from dbscan_cli.errors import DataError, UsageError, counted
from dbscan_cli.points.units import parse_share
from dbscan_cli.results.report import Alternative

_DOUBTS = {
    Doubt.NO_CLUSTERS: "No eps splits the rows more clearly than it would split random points, so the suggested one "
    "keeps nearby rows together.",
    Doubt.WEAK_CLUSTERS: "The clusters at the suggested eps are little clearer than those in random points. Check "
    "them in a plot, or raise -m.",
    Doubt.MANY_DENSITIES: "No one eps fits: an eps that separates the dense clusters turns the sparse ones into "
    "noise. Try --method hdbscan.",
    Doubt.DUPLICATES: "Most rows are duplicates or heavy enough to be core alone, so a single place can be a cluster "
    "at any eps. Check the result in a plot, or raise -m.",
}


def suggest(index: NeighborIndex, min_samples: int) -> Suggestion:
    """Returns the suggested eps, and warns if it is doubtful."""
    cloud = index.cloud
    if min_samples == 1 and cloud.weights is None:
        raise UsageError(
            "At min-samples 1 every row is core at any eps, so none can be suggested. Pass --eps, or -m 2."
        )
    if not len(cloud):
        raise DataError("No eps can be suggested: the table has no valid rows.")
    if len(cloud) < min_samples and cloud.weights is None:
        raise DataError(
            f"No eps can be suggested from {counted(len(cloud), 'row')}, fewer than min-samples ({min_samples}). "
            "Lower -m."
        )
    suggestion = suggest_eps(index, min_samples)
    if suggestion is None:
        if np.isfinite(index.cores(min_samples)).any():
            cause, fix = "every k-distance is 0, as duplicates or weights alone make each row core", "Raise -m"
        else:
            cause, fix = f"no row has {min_samples} neighbours in its group, time and weight at any eps", "Lower -m"
        raise DataError(f"No eps can be suggested: {cause}. {fix}, or choose an eps yourself.")
    if suggestion.doubt:
        warn(_DOUBTS[suggestion.doubt])
    return suggestion


def describe_alternatives(suggestion: Suggestion) -> list[Alternative]:
    return [Alternative(eps=other.eps, clusters=other.clusters, score=other.score) for other in suggestion.alternatives]


def choose_for_noise(
    index: NeighborIndex, noise: str, min_samples: int | None, border_is_noise: bool = False
) -> tuple[float, int]:
    """Returns the smallest eps that leaves at most the share `noise` as noise, and min-samples with its default."""
    cloud, share = index.cloud, parse_share(noise)
    problem = f"Cannot choose eps for {float(100 * share):g}% noise"
    if not len(cloud):
        raise DataError(f"{problem}: the table has no valid rows.")
    if min_samples is None and share > 0.5:  # hotspots: at a low count, any repeated address would be one
        mean_weight = 1 if cloud.weights is None else float(cloud.weights.mean())
        min_samples = max(1, int(len(cloud) ** 0.5 * mean_weight))
    min_samples = min_samples or DEFAULT_MIN_SAMPLES
    if min_samples == 1 and index.cloud.weights is None:
        raise UsageError(f"{problem}: at min-samples 1 no row is noise. Raise -m.")
    eps = eps_for_noise(index, min_samples, share, border_is_noise)
    if eps is None:
        cause = "their group or time window" if index.cloud.axis_limits else "the table"
        cause = "the list of their pairs" if cloud.metric.is_given else cause
        raise DataError(
            f"{problem}: more rows than that are noise at any eps, because {cause} holds less than min-samples "
            f"({min_samples}). Lower -m{', or raise --noise' if index.cloud.axis_limits else ''}."
        )
    if eps == 0:
        raise DataError(
            f"{problem}: even the smallest eps leaves no more than that, because duplicates or weights alone reach "
            f"min-samples ({min_samples}). Raise -m, or lower --noise."
        )
    return eps, min_samples


def rounded_eps(fit: Fit) -> float:
    """Returns a short decimal, just above the fit's eps, at which the clusters and roles are the same."""
    eps, found = fit.method.eps or 0, fit.unfiltered
    # The more rows, the closer together the distances at which a label changes.
    for digits in range(max(3, len(str(len(found.labels))) + 1), 13):
        shorter = float(Context(digits, ROUND_CEILING).create_decimal(repr(eps)))
        other = found if shorter == eps else replace(fit.method, eps=shorter).fit(fit.index).unfiltered
        if np.array_equal(other.labels, found.labels) and np.array_equal(other.core, found.core):  # type: ignore[arg-type]
            return shorter
    return eps
