"""How long each cluster lasts, and --min-duration."""

from math import ceil

import numpy as np

from dbscan_cli.diagnostics import warn
from dbscan_cli.engine.arrays import Ints, Numbers
from dbscan_cli.engine.clustering import Clustering
from dbscan_cli.engine.methods.base import Fit
from dbscan_cli.errors import UsageError, counted
from dbscan_cli.io import arrow
from dbscan_cli.io.text.formatting import as_text
from dbscan_cli.points.points import Points
from dbscan_cli.points.times import PER_SECOND
from dbscan_cli.points.units import Quantity, whole_ticks
from dbscan_cli.results.aggregates import without_empty_fractions
from dbscan_cli.results.labelled import Labelled

_MOVING_RADIUS, _MOVING_SHARE = 4, 0.1  # in eps, and as a share of the clusters


def _spans(points: Points, clustering: Clustering) -> Numbers:
    """Returns the time from each cluster's first row to its last, in the ticks of the time column."""
    assert points.times is not None
    ticks = points.by_point(points.times.ticks)
    starts, ends = (clustering.extremes(ticks, pick) for pick in (np.minimum, np.maximum))
    spans = ends - starts
    return spans.view(np.uint64) if spans.dtype.kind == "i" and spans.min(initial=0) < 0 else spans  # past 63 bits


def durations(points: Points, clustering: Clustering) -> Numbers:
    """Returns how long each cluster lasts: in seconds, or in the column's own numbers."""
    assert points.times is not None
    spans, unit = _spans(points, clustering), getattr(points.times.type, "unit", None)
    return spans if unit is None else spans / PER_SECOND[unit]


def least_duration(points: Points, given: Quantity | None) -> float | None:
    """Converts --min-duration to the ticks of the time column. Refuses a unit that does not suit the column."""
    if given is None:
        return None
    if (times := points.times) is None:
        raise UsageError("--min-duration needs --time and --time-eps, or one column of times in -c.")
    name = points.table.names[points.selection.times_source[0]]
    widened = times.window(given, name, option="--min-duration")
    if times.ticks.dtype.kind == "f":
        return max(0, 2 * float(given.digits) - widened)  # the tolerance for ties shortens it, where it widens a window
    return min(whole_ticks(given, PER_SECOND[getattr(times.type, "unit", "s")], ceil), 2**64 - 1)


def without_brief_clusters(fit: Fit, points: Points, least: float | None) -> Fit:
    """Turns the clusters that last less than --min-duration into noise."""
    if least is None:
        return fit
    return fit.keeping(np.flatnonzero(_spans(points, fit.clustering) >= least))


def start_names(labelled: Labelled, clusters: Ints) -> list[str]:
    """Returns a name such as `from 2011-03-09` for each cluster."""
    points = labelled.points
    assert points.times is not None
    ticks = labelled.with_noise_assigned.extremes(points.by_point(points.times.ticks), np.minimum)[clusters]
    starts = as_text(without_empty_fractions(arrow.cast(arrow.from_numpy(ticks), points.times.type)))
    return without_midnights([f"from {start.decode()}" for start in starts.to_pylist()])


def without_midnights(times: list[str]) -> list[str]:
    """Returns only the dates if every time is midnight, as it is in a column of dates."""
    dates = [time.removesuffix("Z").removesuffix(" 00:00:00") for time in times]
    return times if any(":" in date for date in dates) else dates


def warn_of_moving_stops(labelled: Labelled) -> None:
    """Warns if many clusters are far wider than eps. DBSCAN chains the positions of a slow walk into one cluster."""
    count, eps = labelled.clustering.count, labelled.fit.method.eps
    if (
        count
        and eps
        and (wide := np.count_nonzero(labelled.shapes.radii() > _MOVING_RADIUS * eps)) >= _MOVING_SHARE * count
    ):
        warn(
            f"{wide:,} of {counted(count, 'cluster')} reach over {_MOVING_RADIUS} times eps from their centres, as "
            "slow movement does. To find only the places where a track stays, use --method stops."
        )
