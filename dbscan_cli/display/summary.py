"""The summary of `cluster` and `predict`, and the parts that the other commands share."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, cast

from rich.cells import cell_len
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from dbscan_cli.engine.methods import METHODS
from dbscan_cli.engine.methods.base import Capability
from dbscan_cli.errors import counted, listed, printable, shortened
from dbscan_cli.points.units import format_number
from dbscan_cli.results.report import ClusterReport, Report, eps_text, rounded

Line = tuple[str, str]

ROLE_STYLES = {
    "core": "green",
    "border": "cyan",
    "assigned": "blue",
    "noise": "yellow",
    "skipped": "red",
    "excluded": "dim",
}
_TRUTH_SCORES = {
    "homogeneity": "homogeneity",
    "completeness": "completeness",
    "v_measure": "V",
    "ari": "ARI",
    "ami": "AMI",
}
_OWN_SCORES = {"silhouette": "silhouette", "silhouette_with_noise": "with noise", "dbcv": "DBCV"}
SCORE_NAMES = _TRUTH_SCORES | _OWN_SCORES
SAMPLED_SCORES = "Silhouette and DBCV are estimates from a seeded sample."
_BAR_WIDTH, _NARROWEST_BAR = 30, 10
_TEXT_WIDTH = 70  # beside the labels, at 80 columns
_LONGEST_NAME = 100
TIME_UNITS = (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1))


def duration_text(seconds: float) -> str:
    """Formats a duration in its two largest units, such as `2 h 5 min`."""
    for (unit, size), (small_unit, small_size) in pairwise(TIME_UNITS):
        if seconds >= size:
            whole, rest = divmod(round(seconds / small_size), size // small_size)
            return f"{whole:,} {unit} {rest} {small_unit}" if rest else f"{whole:,} {unit}"
    return f"{seconds:.3g} s"


def short_eps(eps: float, report: Report) -> str:
    """Formats an eps to be read. One that --noise chose is rounded so that it still gives the same clusters."""
    if "rounded_eps" in report:
        return eps_text(rounded(eps, report), report)
    return eps_text(float(f"{eps:.7g}") if len(repr(eps)) > 12 and not report["unit_metres"] else eps, report)


def method_title(method: str, eps: float | None, min_samples: int | None, report: Report) -> str:
    parts = [METHODS[method].title]
    if eps is not None:
        parts.append(f"eps {short_eps(eps, report)}")
    if min_samples is not None:
        parts.append(f"m {min_samples}")
    return ", ".join(parts)


def noun_of(report: ClusterReport) -> str:
    return "stop" if report["method"] == "stops" else "cluster"


def headline(clusters: int, noise: int, assigned: int = 0, noun: str = "cluster") -> str:
    """`noise` includes the rows that --assign-noise put in a cluster, as the report counts it."""
    parts = [counted(clusters, noun)]
    if noise > assigned or not assigned:
        parts.append(counted(noise - assigned, "noise row"))
    if assigned:
        parts.append(f"{counted(assigned, 'row')} assigned to the nearest")
    return ", ".join(parts)


def plot_title(report: ClusterReport) -> str:
    method = method_title(report["method"], report["eps"], report["min_samples"], report)
    return f"{method}: {headline(report['clusters'], report['noise'], report.get('assigned', 0), noun_of(report))}"


def labelled_lines(entries: list[Line]) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True, min_width=8)
    grid.add_column(overflow="fold")
    for name, text in entries:
        grid.add_row(name, Text(text, "dim") if not name else text)
    return grid


def number_table(*headers: str, left: tuple[str, ...] = ()) -> Table:
    table = Table(box=None, header_style="bold", pad_edge=False, show_header=any(headers))
    for header in headers:
        table.add_column(header, justify="left" if header in left else "right", no_wrap=True)
    return table


def bar(share: float, style: str, console: Console, width: int = _BAR_WIDTH) -> Text:
    whole, eighths = divmod(round(share * width * 8), 8)
    if console.options.ascii_only:
        return Text("#" * whole, style)
    if share > 0 and not whole:
        eighths = max(eighths, 1)
    return Text("█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip(), style)


def input_lines(report: Report) -> list[Line]:
    are_pairs = not report["dimensions"] and len(report["columns"]) != report["rows"]
    rows = counted(report["rows"], "id" if are_pairs else "row")
    if report["inputs"]:
        rows += f" from {listed(report['inputs'], 3, longest=200)}"
    if report["lines_left_out"]:
        rows += f" ({counted(report['lines_left_out'], 'title, comment or empty line')} aside)"
    columns = listed(report["columns"])
    if report["latitude"] is not None:
        columns = f"{shortened(report['latitude'])} (latitude), {shortened(report['columns'][1])} (longitude)"
    if report["dimensions"] > len(report["columns"]):
        columns += f" ({report['dimensions']:,} dimensions)"
    lines = [("Input", rows), ("Columns", columns)]
    if report["categories"]:
        lines.append(("", f"as categories: {listed(report['categories'])}"))
    lines += _reasons(report, "columns")
    if report["left_out"] and report["columns_auto"]:
        by_reason = [f"{listed(names, 6)} ({reason})" for reason, names in report["left_out_as"].items()]
        lines.append(("Left out", "; ".join(by_reason) or listed(report["left_out"])))
    if report["where"]:
        lines.append(("Where", " and ".join(map(shortened, report["where"]))))
    if report["filled"]:
        lines += [("Filled", counted(report["filled"], "missing cell")), *_reasons(report, "gaps")]
    if report["scale"] != "none" or _reasons(report, "scaling"):
        lines += [("Scaling", _scale_text(report)), *_reasons(report, "scaling")]
    return [*lines, ("Distance", _distance_text(report)), *_reasons(report, "metric")]


def _reasons(report: Report, choice: str) -> list[Line]:
    """Returns the line that says why an automatic choice was made, or none if an option made it."""
    for decision in report["decisions"]:
        if decision["choice"] == choice:
            parts = decision["reason"], f"Override: {decision['option']}"
            return [("", " ".join(parts) if cell_len(" ".join(parts)) <= _TEXT_WIDTH else "\n".join(parts))]
    return []


def _scale_text(report: Report) -> str:
    method, *by_column = report["scale"].split(",")
    if report["eps_unit"] == "sd" and by_column and _reasons(report, "scaling"):  # only flags have rules then
        return f"{method}; yes and no are 2 apart in {counted(len(by_column), 'two-valued column')}"
    return listed([method, *by_column])


def _distance_text(report: Report) -> str:
    parts = ["time" if report["eps_unit"] == "s" else report["metric"]]
    if report["weight"] is not None:
        parts.append(f"weighted by {shortened(report['weight'])}")
    if report["time"] is not None and report["time_eps"] is None:
        parts.append(f"in order of {shortened(report['time'])}")
    elif report["time"] is not None:
        parts.append(f"within {report['time_eps']} in {shortened(report['time'])}")
    if report["by"]:
        groups = f" ({counted(report['groups'], 'group')})" if report["groups"] else ""
        parts.append(f"by {listed(report['by'])}{groups}")
    return ", ".join(parts)


def time_line(report: Report) -> Line:
    seconds = report["seconds"]
    stages = ", ".join(f"{stage} {spent:.2f}" for stage, spent in seconds.items())
    return "Time", f"{sum(seconds.values()):.2f} s ({stages})"


def method_lines(report: ClusterReport) -> Iterator[Line]:
    parts = [METHODS[report["method"]].title]
    if report["eps"] is not None:
        origin = " (auto)" if report["eps_auto"] else ""
        if "noise_share" in report:
            origin = f" (for {100 * report['noise_share']:g}% noise)"
        eps = short_eps(report["eps"], report)
        if report["eps_unit"] == "s" and eps.endswith("s") and report["eps"] > 120:
            eps += f" or about {duration_text(report['eps'])}"
        parts.append(f"eps {eps}{origin}")
    if report["min_samples"] is not None:
        parts.append(f"min-samples {report['min_samples']}")
    if report.get("border_rule") not in (None, "nearest"):
        parts.append(f"border {report['border_rule']}")
    if "min_cluster_size_range" in report:
        parts.append("min-cluster-size {} to {} by group".format(*report["min_cluster_size_range"]))
    elif report.get("min_cluster_size", 1) > 1:
        parts.append(f"min-cluster-size {report['min_cluster_size']}")
    if "min_duration" in report:
        parts.append(f"min-duration {shortened(report['min_duration'])}")
    if report.get("selection") == "leaf":
        parts.append("leaves")
    if report.get("inertia") is not None:
        parts.append(f"inertia {report['inertia']:,.6g}")
    yield "Method", ", ".join(parts)
    yield from _reasons(report, "method")
    yield from _reasons(report, "eps")
    if "parts" in report:
        yield "Dask", counted(report["parts"], "part")
    if "model" in report:
        yield "Model", shortened(report["model"], 200)
    if "changes" in report:
        counts = (f"{len(ids):,} {change}" for change, ids in cast(dict[str, list[Any]], report["changes"]).items())
        yield "Track", f"{shortened(report['track'], 200)}: {', '.join(counts)}"
    if densest := report.get("densest"):
        at = f" ({', '.join(f'{value:.8g}' for value in densest['at'])})" if densest["at"] else ""
        yield "Densest", f"{format_number(densest['neighbors'])} neighbours, at row {densest['row']:,}{at}"


def score_lines(report: ClusterReport) -> Iterator[Line]:
    if scores := report.get("scores"):
        shown = (
            ", ".join(f"{name} {scores[key]:.3f}" for key, name in names.items() if scores[key] is not None)
            for names in (_TRUTH_SCORES, _OWN_SCORES)
        )
        yield "Scores", "\n".join(filter(None, shown)) or "none is defined"
    if report.get("scores_sampled"):
        yield "", SAMPLED_SCORES


def _roles(report: ClusterReport, console: Console) -> Table:
    table = number_table("", "", "", "", left=("",))
    table.columns[0].min_width = 8
    table.columns[1].justify = table.columns[2].justify = "right"
    counts = {
        "core": report["core"],
        "border": report["border"],
        "assigned": report.get("assigned"),
        "noise": report["noise"] - report.get("assigned", 0),
        "skipped": report["skipped"],
        "excluded": report["excluded"],
    }
    supports = METHODS[report["method"]].supports
    shown_at_zero = ["core", "noise"] if Capability.ROLES in supports else []
    if Capability.BORDER in supports:
        shown_at_zero.append("border")
    if "model" in report:
        shown_at_zero = ["noise"]
    for role, style in ROLE_STYLES.items():
        count = counts[role] or 0
        if count and role == "excluded":  # they count for nothing, so they have no share
            table.add_row(Text(role, style), f"{count:,}")
        elif count or role in shown_at_zero:
            share = count / max(report["rows"] - report["excluded"], 1)
            table.add_row(Text(role, style), f"{count:,}", f"{share:.1%}", bar(share, style, console))
    return table


def amount_text(amount: float) -> str:
    return f"{amount:,.0f}" if 1000 <= abs(amount) < 1e15 else f"{amount:.4g}"


def _largest(report: ClusterReport, console: Console) -> Table:
    entries = report["largest"]
    numbers = {"rows": [f"{entry['size']:,}" for entry in entries]}
    shares = [entry.get("weight_share", entry["size"] / (report["rows"] - report["excluded"])) for entry in entries]
    if "weight" in entries[0]:
        numbers["weight"] = [amount_text(entry["weight"]) for entry in entries]
    numbers["share"] = [f"{share:.1%}" for share in shares]
    if "threshold" in entries[0]:
        numbers["threshold"] = [f"{entry['threshold']:.1f}" for entry in entries]
    if "duration" in entries[0]:
        numbers["duration"] = [duration_text(entry["duration"]) for entry in entries]
    groups = {"group": [shortened(entry["group"], 20) for entry in entries]} if "group" in entries[0] else {}
    words = {
        "name": [shortened(entry.get("name", ""), _LONGEST_NAME) for entry in entries],
        "where": [entry.get("place_name", "") for entry in entries],
        "traits": [printable(entry.get("traits", "")) for entry in entries],
    }
    words = {header: texts for header, texts in words.items() if any(texts)}

    taken = 8 + sum(2 + max(map(cell_len, [header, *texts])) for header, texts in (numbers | groups | words).items())
    if taken > console.width and len(words) > 1:  # side by side, each would be too narrow to read
        words = {"description": ["\n".join(filter(None, own)) for own in zip(*words.values(), strict=True)]}
    words = groups | words
    width = min(_BAR_WIDTH, console.width - taken - 2)  # the bars get what the texts leave
    columns: dict[str, list[Any]] = {"cluster": [str(entry["cluster"]) for entry in entries], **numbers}
    columns |= {header: list(map(Text, texts)) for header, texts in words.items()}
    if width >= _NARROWEST_BAR:
        columns[""] = [bar(share, "blue", console, width) for share in shares]
    table = number_table(*columns, left=("cluster", "", *words))
    table.columns[0].min_width = 8
    for column in table.columns:
        if column.header in words:
            column.no_wrap, column.overflow = False, "fold"
    for row in zip(*columns.values(), strict=True):
        table.add_row(*row)
    if (more := report["clusters"] - len(report["largest"])) > 0:
        table.caption, table.caption_justify, table.caption_style = f"and {more:,} more", "left", "dim"
    return table


def _worst(report: ClusterReport) -> Table:
    table = number_table("worst row", "outlier", "reason", left=("worst row", "reason"))
    table.columns[2].no_wrap, table.columns[2].overflow = False, "fold"
    for entry in report["worst"]:
        if entry["outlier"] is None:
            table.add_row(f"{entry['row']:,}", "inf", Text("no core row to compare with", "dim"))
        else:
            table.add_row(f"{entry['row']:,}", amount_text(entry["outlier"]), Text(entry["reason"] or ""))
    return table


def cluster_summary(report: ClusterReport, console: Console) -> RenderableType:
    parts: list[Any] = [
        labelled_lines([*input_lines(report), *method_lines(report)]),
        "",
        Text(headline(report["clusters"], report["noise"], report.get("assigned", 0), noun_of(report)), "bold"),
    ]
    if report.get("natural_groups") is False:
        parts.append("There are no natural groups: the rows are no more clustered than random ones.")
        if "next" in report:
            parts.append("K-Means divides them anyway, with the command at the end.")
    if (roles := _roles(report, console)).row_count:
        parts.append(roles)
    if report["largest"]:
        parts += ["", _largest(report, console)]
    if report.get("worst"):
        parts += ["", _worst(report)]
    return Group(*parts, "", labelled_lines([*score_lines(report), time_line(report)]))
