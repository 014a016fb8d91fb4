"""Warnings that a result may not be what was wanted."""

import numpy as np

from dbscan_cli.engine.methods.base import DensityMethod, Fit
from dbscan_cli.engine.methods.kmeans import KMeans
from dbscan_cli.engine.methods.multi_density import THRESHOLD_FLOOR, MultiDensityFit
from dbscan_cli.errors import counted
from dbscan_cli.points.points import Points
from dbscan_cli.points.units import format_eps, format_number
from dbscan_cli.results.report import ClusterReport


def method_warnings(fit: Fit, points: Points) -> list[str]:
    """Returns the warnings that only some method can have."""
    method = fit.method
    if isinstance(method, KMeans) and len(points.cloud) and fit.unfiltered.count < method.n_clusters:
        return [f"The distinct points with any weight make only {counted(fit.unfiltered.count, 'cluster')}."]
    if isinstance(fit, MultiDensityFit) and isinstance(method, DensityMethod):
        thresholds = fit.clustering.per_cluster["threshold"]
        on_the_floor = np.count_nonzero(thresholds <= THRESHOLD_FLOOR)
        if method.min_samples > THRESHOLD_FLOOR and 2 * on_the_floor > len(thresholds):
            place = points.table.place(int(points.rows_of(np.array(fit.densest.row))))
            return [
                f"Most thresholds sit on the floor of {THRESHOLD_FLOOR}, as all are relative to the densest place "
                f"({format_number(fit.densest.neighbours)} neighbours, {place}). If that is a pile of duplicates, "
                "remove them; else raise -m."
            ]
    return []


def outcome_warnings(report: ClusterReport, expects_noise: bool, expects_one_cluster: bool) -> list[str]:
    """Returns a warning if nearly all the rows are noise, or one cluster."""
    points = report["rows"] - report["skipped"]
    if "selection" in report and points and not report["clusters"]:
        return [
            f"No split leaves two clusters of {report['min_cluster_size']} rows. Lower --min-cluster-size, "
            "or pass --allow-single-cluster."
        ]
    if "selection" in report and report["noise"] > 0.8 * points and not expects_noise:
        return [
            f"{report['noise'] / points:.0%} of the rows are in no cluster of {report['min_cluster_size']} rows. "
            "To find smaller ones, lower --min-cluster-size."
        ]
    if report["eps"] is None or "selection" in report or not points:
        return []
    eps = format_eps(report["eps"], report["eps_unit"])
    if report["noise"] >= 0.9 * points and not expects_noise:
        if points < (report["min_samples"] or 0) and not report["weight"]:
            return [f"There are fewer rows than min-samples ({report['min_samples']}), so all are noise. Lower -m."]
        return [
            f"{report['noise'] / points:.0%} of the rows are noise. Try an --eps above {eps} or a lower -m; "
            "`dbscan kdist` suggests one."
        ]
    share = report["largest"][0]["size"] / points if report["largest"] else 0
    if share >= 0.95 and not expects_one_cluster and not report.get("eps_auto"):
        return [
            f"One cluster holds {share:.0%} of the rows. To split it, try an --eps below {eps}; see `dbscan kdist`."
        ]
    return []
