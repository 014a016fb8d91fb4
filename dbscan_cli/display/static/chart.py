"""Draws a chart on matplotlib's axes."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from dbscan_cli.display.charts import Axis, Chart
from dbscan_cli.display.distances import short_number


def draw_chart(axes: Axes, chart: Chart) -> None:
    axes.set_title(chart.title, fontsize=11)
    for x, y, colour, style in chart.series:
        if style == "area":
            axes.fill(x, y, color=colour, linewidth=0.3)
        else:
            axes.plot(x, y, "o-" if style == "dots" else "-", color=colour)
    for rule in chart.rules:
        if rule.end is None:
            line = axes.axvline if rule.axis == "x" else axes.axhline
            line(rule.at, color=rule.colour, linestyle="--", linewidth=1.2, label=rule.name)
        else:
            band = axes.axvspan if rule.axis == "x" else axes.axhspan
            band(rule.at, rule.end, color=rule.colour, alpha=0.14, linewidth=0, label=rule.name)
    for label in chart.labels:
        axes.text(label.x, label.y, label.text, **tag_box(label.colour, 8.5))
    _set_up(axes, "x", chart.x)
    _set_up(axes, "y", chart.y)
    if any(rule.name for rule in chart.rules):
        axes.legend(fontsize=8.5, framealpha=0.85, edgecolor="white")


def tag_box(colour: str, size: float) -> dict[str, Any]:
    """Returns the style of a cluster's number."""
    box = {"boxstyle": "round,pad=0.28", "facecolor": "white", "edgecolor": colour, "linewidth": 1.1}
    return {"fontsize": size, "fontweight": "bold", "ha": "center", "va": "center", "bbox": box}


def _set_up(axes: Axes, letter: str, axis: Axis) -> None:
    drawn = axes.xaxis if letter == "x" else axes.yaxis
    drawn.set_label_text(axis.name)
    if axis.is_log:
        axes.set(**{f"{letter}scale": "log"})
    if axis.limits is not None:
        axes.set(**{f"{letter}lim": axis.limits})
    if axis.is_log:
        low, high = drawn.get_view_interval()
        if high < 6 * low:
            drawn.set_major_locator(MaxNLocator(5, integer=axis.is_count, steps=[1, 2, 5, 10]))
        else:
            drawn.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,)))
        drawn.set_minor_formatter(NullFormatter())
    elif axis.is_count:
        drawn.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    if axis.is_log or axis.is_count:
        drawn.set_major_formatter(FuncFormatter(lambda value, _: short_number(value, 4)))
    if not axis.has_ticks:
        drawn.set_ticks([])
