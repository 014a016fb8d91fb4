"""The summary of `cluster` and `predict`, and the parts that the other commands share."""

from collections.abc import Iterator
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from dbscan_cli.engine.metrics import Metric
from dbscan_cli.errors import counted, listed, shortened
from dbscan_cli.points.units import format_eps, format_number
from dbscan_cli.results.facts import Facts

Line = tuple[str, str]

ROLE_STYLES = {"core": "green", "border": "cyan", "noise": "yellow", "skipped": "red"}
METHOD_NAMES = {"dbscan": "DBSCAN", "multi-density": "multi-density", "kmeans": "K-Means"}
_TRUTH_SCORES = {
    "homogeneity": "homogeneity",
    "completeness": "completeness",
    "v_measure": "V",
    "ari": "ARI",
    "ami": "AMI",
}
_OWN_SCORES = {"silhouette": "silhouette", "silhouette_with_noise": "with noise", "dbcv": "DBCV"}
SCORE_NAMES = _TRUTH_SCORES | _OWN_SCORES
_BAR_WIDTH = 30


def eps_text(eps: float, facts: Facts) -> str:
    return format_eps(eps, Metric(facts["metric"]))


def run_title(run: Facts, facts: Facts) -> str:
    if run["method"] == "labels":
        return f"column {shortened(run['column'], 30)}"
    if run["eps"] is None:
        return METHOD_NAMES[run["method"]]
    return f"{METHOD_NAMES[run['method']]}, eps {eps_text(run['eps'], facts)}, m {run['min_samples']}"


def headline(run: Facts) -> str:
    return f"{counted(run['clusters'], 'cluster')}, {counted(run['noise'], 'noise row')}"


def lines(entries: list[Line]) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True, min_width=8)
    grid.add_column(overflow="fold")
    for name, text in entries:
        grid.add_row(name, text)
    return grid


def figures(*headers: str, left: tuple[str, ...] = ()) -> Table:
    table = Table(box=None, header_style="bold", pad_edge=False, show_header=any(headers))
    for header in headers:
        table.add_column(header, justify="left" if header in left else "right", no_wrap=True)
    return table


def bar(share: float, style: str, console: Console, width: int = _BAR_WIDTH) -> Text:
    eighths = round(share * width * 8)
    if console.options.ascii_only:
        return Text("#" * (eighths // 8), style)
    return Text("█" * (eighths // 8) + " ▏▎▍▌▋▊▉"[eighths % 8 or (share > 0 and not eighths)].strip(), style)


def input_lines(facts: Facts) -> list[Line]:
    rows = f"{counted(facts['rows'], 'row')} from {listed(facts['inputs'], 3, longest=200)}"
    if facts["lines_left_out"]:
        rows += f" ({counted(facts['lines_left_out'], 'title or empty line')} left out)"
    columns = listed(facts["columns"])
    if facts["dimensions"] > len(facts["columns"]) or facts["dimensions"] > 12:
        columns += f" ({facts['dimensions']:,} dimensions)"
    distance = f"{facts['metric']}" + (f", {facts['scale']} scaling" if facts["scale"] != "none" else "")
    if facts["weight"] is not None:
        distance += f", weighted by {shortened(facts['weight'])}"
    if facts["time"] is not None:
        distance += f", within {facts['time_eps']} in {shortened(facts['time'])}"
    if facts["by"]:
        distance += f", by {listed(facts['by'])}" + (
            f" ({counted(facts['groups'], 'group')})" if facts["groups"] else ""
        )
    left_out = [("Left out", listed(facts["left_out"]))] if facts["left_out"] else []
    return [("Input", rows), ("Columns", columns), *left_out, ("Distance", distance)]


def time_line(facts: Facts) -> Line:
    seconds = facts["seconds"]
    stages = ", ".join(f"{stage} {spent:.2f}" for stage, spent in seconds.items())
    return "Time", f"{sum(seconds.values()):.2f} s ({stages})"


def _method_lines(facts: Facts) -> Iterator[Line]:
    parts = [METHOD_NAMES[facts["method"]]]
    if facts["eps"] is not None:
        parts.append(f"eps {eps_text(facts['eps'], facts)}" + (" (auto)" if facts["eps_auto"] else ""))
        parts.append(f"min-samples {facts['min_samples']}")
    if facts.get("border_rule") not in (None, "nearest"):
        parts.append(f"border {facts['border_rule']}")
    if facts.get("min_cluster_size", 1) > 1:
        parts.append(f"min-cluster-size {facts['min_cluster_size']}")
    if facts.get("inertia") is not None:
        parts.append(f"inertia {facts['inertia']:,.6g}")
    yield "Method", ", ".join(parts)
    if "parts" in facts:
        yield "Dask", counted(facts["parts"], "part")
    if "model" in facts:
        yield "Model", shortened(facts["model"], 200)
    if densest := facts.get("densest"):
        at = f" ({', '.join(f'{value:.8g}' for value in densest['at'])})" if densest["at"] else ""
        yield "Densest", f"{format_number(densest['neighbors'])} neighbours, at row {densest['row']:,}{at}"


def _score_lines(facts: Facts) -> Iterator[Line]:
    if scores := facts.get("scores"):
        shown = (
            ", ".join(f"{name} {scores[key]:.3f}" for key, name in names.items() if scores[key] is not None)
            for names in (_TRUTH_SCORES, _OWN_SCORES)
        )
        yield "Scores", "\n".join(filter(None, shown)) or "none is defined"
    if facts.get("scores_sampled"):
        yield "", "Silhouette and DBCV are estimates from a seeded sample."


def _roles(facts: Facts, console: Console) -> Table:
    table = figures("", "", "", "", left=("",))
    table.columns[0].min_width = 8
    table.columns[1].justify = table.columns[2].justify = "right"
    usual = ("noise",) if "model" in facts else ("core", "border", "noise") if facts["core"] is not None else ()
    for role, style in ROLE_STYLES.items():
        if facts[role] or role in usual:
            share = facts[role] / max(facts["rows"], 1)
            table.add_row(Text(role, style), f"{facts[role]:,}", f"{share:.1%}", bar(share, style, console))
    return table


def _largest(facts: Facts, console: Console) -> Table:
    thresholds = facts.get("thresholds")
    table = figures("cluster", "rows", "share", *(["threshold"] if thresholds else []), "", left=("cluster", ""))
    table.columns[0].min_width = 8
    for entry in facts["largest"]:
        share = entry["size"] / facts["rows"]
        threshold = [f"{thresholds[entry['cluster']]:.1f}"] if thresholds else []
        table.add_row(
            str(entry["cluster"]), f"{entry['size']:,}", f"{share:.1%}", *threshold, bar(share, "blue", console)
        )
    if (more := facts["clusters"] - len(facts["largest"])) > 0:
        table.caption, table.caption_justify, table.caption_style = f"and {more:,} more", "left", "dim"
    return table


def cluster_summary(facts: Facts, console: Console) -> RenderableType:
    parts: list[Any] = [lines([*input_lines(facts), *_method_lines(facts)]), "", Text(headline(facts), "bold")]
    if (roles := _roles(facts, console)).row_count:
        parts.append(roles)
    if facts["largest"]:
        parts += ["", _largest(facts, console)]
    return Group(*parts, "", lines([*_score_lines(facts), time_line(facts)]))


def preview(names: list[str], rows: list[list[str]], added: int, total: int, console: Console) -> RenderableType:
    """The first rows. Columns that do not fit are dropped from the middle, never from those added."""
    cells = [[shortened(cell, 20) for cell in row] for row in [names, *rows]]
    widths = [max(map(len, column)) + 2 for column in zip(*cells, strict=True)]
    own = len(names) - added
    shown = own
    while shown and sum(widths[:shown]) + sum(widths[own:]) + 5 * (shown < own) > console.width:
        shown -= 1
    header, *body = ([*row[:shown], *["..."] * (shown < own), *row[own:]] for row in cells)
    table = figures(*header)
    for row in body:
        table.add_row(*row)
    note = f"{len(rows)} of {counted(total, 'row')}. Pass -o FILE to save them, or -o - to print them all."
    return Group("", table, Text(note, "dim"))
