"""How long each cluster lasts, and --min-duration."""

import numpy as np

from dbscan_cli.engine.arrays import Numbers
from dbscan_cli.engine.clustering import Clustering
from dbscan_cli.engine.methods.base import Fit
from dbscan_cli.engine.metrics import tie_slack
from dbscan_cli.points.points import Points
from dbscan_cli.points.units import Quantity, whole_ticks


def durations(points: Points, clustering: Clustering) -> Numbers:
    """Returns the time from each cluster's first row to its last: in seconds, or in the column's own numbers."""
    assert points.times is not None and points.cloud.times is not None
    starts, ends = (clustering.extremes(points.cloud.times, pick) for pick in (np.minimum, np.maximum))
    spans = ends - starts
    if spans.dtype.kind == "i" and spans.min(initial=0) < 0:  # past 63 bits
        spans = spans.view(np.uint64)
    unit = getattr(points.times.type, "unit", None)
    return spans if unit is None else spans / (np.timedelta64(1, "s") / np.timedelta64(1, unit))


def least_duration(points: Points, given: Quantity | None) -> float | None:
    """Returns --min-duration in the units of `durations`. Refuses a unit that does not fit the column."""
    if given is None:
        return None
    times, time = points.times, points.selection.time
    assert times is not None and time is not None
    times.window(given, points.table.names[time], option="--min-duration")
    if given.unit:
        return min(whole_ticks(given, 10**9), 10**100) / 10**9
    least = float(given.digits)
    return least - float(tie_slack(least, 1, times.magnitude())) if times.ticks.dtype.kind == "f" else least


def without_brief_clusters(fit: Fit, points: Points, least: float | None) -> Fit:
    """Turns the clusters that last less than --min-duration into noise."""
    if least is None:
        return fit
    return fit.keeping(np.flatnonzero(durations(points, fit.clustering) >= least))
