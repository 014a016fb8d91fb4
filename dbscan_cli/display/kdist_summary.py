"""The summary of `kdist`."""

from rich.console import Console, Group, RenderableType
from rich.text import Text

from dbscan_cli.display.projection import Curve
from dbscan_cli.display.sketches import curve_sketch, histogram_sketch
from dbscan_cli.display.summary import eps_text, figures, input_lines, lines, time_line
from dbscan_cli.engine.suggest import Histogram
from dbscan_cli.errors import counted
from dbscan_cli.results.facts import Facts


def kdist_sketches(
    facts: Facts, curve: Curve, nearest: Histogram, counts: Histogram | None, console: Console
) -> RenderableType:
    unit = " in metres" if facts["metric"] == "haversine" else ""
    title = f"k-distances{unit} at min-samples {facts['min_samples']}"
    parts = [
        curve_sketch(curve, facts["eps"], eps_text(facts["eps"], facts), title, console),
        histogram_sketch(nearest, None, "Nearest neighbours", f"distance{unit}", console),
    ]
    if counts:
        title = f"Neighbours within {eps_text(facts['counted_eps'], facts)}"
        parts.append(histogram_sketch(counts, facts["suggested_min_samples"], title, "neighbours", console))
    return Group(*parts)


def kdist_summary(facts: Facts, sketches: RenderableType) -> RenderableType:
    quantiles = figures("quantile", *facts["quantiles"], left=("quantile",))
    quantiles.add_row(
        "k-distance",
        *(f"{value:,.0f}" if 1e4 <= value < 1e9 else f"{value:.4g}" for value in facts["quantiles"].values()),
    )
    candidates = figures("eps", "clusters", "noise", "share", "largest", "", left=("",))
    for entry in facts["candidates"]:
        suggested = entry["eps"] == facts["eps"]
        candidates.add_row(
            eps_text(entry["eps"], facts),
            f"{entry['clusters']:,}",
            f"{entry['noise']:,}",
            f"{entry['noise'] / (facts['rows'] - facts['skipped']):.1%}",
            f"{entry['largest_share']:.1%}",
            "suggested" * suggested,
            style="bold green" if suggested else None,
        )
    closing = [("Next", f"dbscan cluster ... --eps {eps_text(facts['eps'], facts)} -m {facts['min_samples']}")]
    if facts["undefined"]:
        closing.insert(0, ("Empty", f"no eps makes {counted(facts['undefined'], 'row')} core"))
    if "counted_eps" in facts:
        given, valley = eps_text(facts["counted_eps"], facts), facts["suggested_min_samples"]
        found = (
            f"the counts' first valley suggests min-samples {valley}"
            if valley
            else "the counts have no valley to suggest min-samples"
        )
        closing.insert(0, ("Valley", f"at eps {given}, {found}"))
    return Group(
        lines(input_lines(facts)),
        "",
        sketches,
        "",
        quantiles,
        "",
        candidates,
        Text(),
        lines([*closing, time_line(facts)]),
    )
