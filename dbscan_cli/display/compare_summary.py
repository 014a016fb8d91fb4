"""The table and summary of `compare`."""

from collections.abc import Callable
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.table import Table

from dbscan_cli.display.summary import SCORE_NAMES, eps_text, figures, lines, run_title, time_line
from dbscan_cli.errors import shortened
from dbscan_cli.results.facts import Facts


def results_table(facts: Facts, console: Console) -> Table:
    """As many columns as fit, the most telling first. The CSV has them all."""
    score = "{:.3f}".format
    spellings: dict[str, tuple[str, Callable[[Any], str]]] = {
        "eps": ("eps", lambda eps: eps_text(eps, facts)),
        "min_samples": ("m", str),
        "clusters": ("clusters", "{:,}".format),
        "noise": ("noise", "{:,}".format),
        "largest_share": ("largest", "{:.0%}".format),
        "silhouette": ("silh.", score),
        "silhouette_with_noise": ("+noise", score),
        "dbcv": ("DBCV", score),
        "inertia": ("inertia", "{:.4g}".format),
        "homogeneity": ("homog.", score),
        "completeness": ("compl.", score),
        "v_measure": ("V", score),
        "ari": ("ARI", score),
        "ami": ("AMI", score),
        "seconds": ("s", "{:.2f}".format),
    }
    runs = facts["runs"]
    columns = {
        "run": ["run", *(f"{'* ' * run['best']}{run['run']}" for run in runs)],
        "method": ["method", *(_method(run, facts) for run in runs)],
    }
    for key, (header, spell) in spellings.items():
        if any(run.get(key) is not None for run in runs):
            columns[key] = [header, *("" if run[key] is None else spell(run[key]) for run in runs)]
    for key in (
        "completeness",
        "homogeneity",
        "seconds",
        "v_measure",
        "silhouette_with_noise",
        "ami",
        "largest_share",
        "inertia",
    ):
        if sum(max(map(len, cells)) + 2 for cells in columns.values()) - 2 > console.width:
            columns.pop(key, None)
    headers, *rows = zip(*columns.values(), strict=True)
    table = figures(*headers, left=("method",))
    for run, cells in zip(runs, rows, strict=True):
        table.add_row(*cells, style="bold green" if run["best"] else None)
    return table


def _method(run: Facts, facts: Facts) -> str:
    if run["method"] == "labels":
        return shortened(run["column"], 13)
    return run["method"] + " elbow" * (run["method"] == "kmeans" and run["clusters"] == facts["elbow"])


def verdict(facts: Facts) -> RenderableType:
    best = next(run for run in facts["runs"] if run["best"])
    reason = f"by {SCORE_NAMES[facts['best_by']]}" if facts["best_by"] else "with no score"
    entries = [("Best", f"run {best['run']} ({run_title(best, facts)}), {reason}")]
    if facts["elbow"]:
        entries.append(("Elbow", f"K-Means' inertia bends at {facts['elbow']} clusters"))
    for pair in facts["agreement"]:
        first, second = map(shortened, pair["columns"])
        entries.append(
            ("Agree", f"{first} and {second}: ARI {pair['ari']:.3f}, AMI {pair['ami']:.3f}, V {pair['v_measure']:.3f}")
        )
    if facts["scores_sampled"]:
        entries.append(("Scores", "Silhouette and DBCV are estimates from a seeded sample."))
    return Group("", lines([*entries, time_line(facts)]))
