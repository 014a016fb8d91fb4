"""The facts of a run as plain data. `--report` writes them, and the summary shows them."""

from typing import Any, NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Ints
from dbscan_cli.engine.clustering import Clustering
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.engine.run import THRESHOLD_FLOOR, Method, Parameters, Run
from dbscan_cli.errors import counted
from dbscan_cli.points.columns import Selection
from dbscan_cli.points.points import Points
from dbscan_cli.points.units import format_eps, format_number

Facts = dict[str, Any]

LARGEST_SHOWN = 8


class Counts(NamedTuple):
    sizes: Ints  # [cluster]
    core: int | None  # None for a method without roles
    noise: int

    @staticmethod
    def of(clustering: Clustering) -> "Counts":
        core = None if clustering.core is None else int(np.count_nonzero(clustering.core))
        return Counts(clustering.sizes, core, clustering.noise)


def column_facts(names: list[str], selection: Selection) -> Facts:
    used = set(selection.used)
    return {
        "columns": [names[column] for column in selection.coordinates],
        "left_out": [name for column, name in enumerate(names) if column not in used],
        "metric": selection.metric,
        "weight": None if selection.weight is None else names[selection.weight],
        "by": [names[column] for column in selection.by],
        "time": None if selection.time is None else names[selection.time],
    }


def input_facts(points: Points) -> Facts:
    groups = points.cloud.groups
    return {
        "rows": points.table.rows,
        "skipped": points.skipped,
        "lines_left_out": points.table.lines_left_out,
        **column_facts(points.table.names, points.selection),
        "dimensions": points.unscaled.shape[1],
        "scale": points.scaling.method if points.scaling else "none",
        "groups": None if groups is None else int(np.count_nonzero(np.bincount(groups))),
    }


def parameter_facts(parameters: Parameters, eps_is_auto: bool = False) -> Facts:
    if parameters.method is Method.KMEANS:
        return {"method": parameters.method, "eps": None, "min_samples": None, "n_clusters": parameters.n_clusters}
    return {
        "method": parameters.method,
        "eps": parameters.eps,
        "eps_auto": eps_is_auto,
        "min_samples": parameters.min_samples,
        "border_rule": parameters.border if parameters.method is Method.DBSCAN else None,
        "min_cluster_size": parameters.min_cluster_size,
    }


def count_facts(counts: Counts) -> Facts:
    sizes = counts.sizes
    cutoff = np.sort(sizes)[-LARGEST_SHOWN:].min(initial=sizes.max(initial=0))
    contenders = np.flatnonzero(sizes >= max(cutoff, 1))
    largest = contenders[np.argsort(-sizes[contenders], kind="stable")[:LARGEST_SHOWN]]
    return {
        "clusters": int(np.count_nonzero(sizes)),
        "core": counts.core,
        "border": None if counts.core is None else int(sizes.sum()) - counts.core,
        "noise": counts.noise,
        "largest": [{"cluster": cluster, "size": int(sizes[cluster])} for cluster in largest.tolist()],
    }


def outcome_facts(clustering: Clustering) -> Facts:
    """For a table of several runs."""
    share = int(clustering.sizes.max(initial=0)) / max(len(clustering.labels), 1)
    return {"clusters": clustering.count, "noise": clustering.noise, "largest_share": share}


def method_facts(points: Points, run: Run, warnings: list[str]) -> Facts:
    if run.parameters.method is Method.KMEANS:
        if run.whole.count < run.parameters.n_clusters and len(points.cloud):
            warnings.append(f"The distinct points with any weight make only {counted(run.whole.count, 'cluster')}.")
        return {"inertia": run.inertia}
    if run.densest is None:
        return {}
    thresholds = run.clustering.per_cluster["threshold"]
    row, most = int(points.rows_of(np.array(run.densest.row))), format_number(run.densest.neighbours)
    if run.parameters.min_samples > THRESHOLD_FLOOR and np.count_nonzero(thresholds <= THRESHOLD_FLOOR) * 2 > len(
        thresholds
    ):
        warnings.append(
            f"Most thresholds sit on the floor of {THRESHOLD_FLOOR}, as all are relative to the densest place "
            f"({most} neighbours, {points.table.place(row)}). If that is a pile of duplicates, "
            "remove them; else raise -m."
        )
    at = points.unscaled[run.densest.row]
    return {
        "densest": {"neighbors": run.densest.neighbours, "row": row + 1, "at": at.tolist() if len(at) <= 3 else None},
        "thresholds": thresholds.tolist(),
    }


def advice(facts: Facts, expects_noise: bool, expects_one_cluster: bool) -> list[str]:
    """Warnings that eps looks wrong."""
    points = facts["rows"] - facts["skipped"]
    if facts["skipped"] and not points:
        return ["Every row was skipped. Leave out --on-invalid skip to see why."]
    if facts["eps"] is None or not points:
        return []
    eps = format_eps(facts["eps"], Metric(facts["metric"]))
    if facts["noise"] >= 0.9 * points and not expects_noise:
        if points < facts["min_samples"] and not facts["weight"]:
            return [f"There are fewer rows than min-samples ({facts['min_samples']}), so all are noise. Lower -m."]
        return [
            f"{facts['noise'] / points:.0%} of the rows are noise. Try an --eps above {eps} or a lower -m; "
            "`dbscan kdist` suggests one."
        ]
    share = facts["largest"][0]["size"] / points if facts["largest"] else 0
    if share >= 0.95 and not expects_one_cluster:
        return [
            f"One cluster holds {share:.0%} of the rows. To split it, try an --eps below {eps}; see `dbscan kdist`."
        ]
    return []
