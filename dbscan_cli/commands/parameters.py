"""Checks that the options fit the methods, and makes the engine's parameters from them."""

from collections.abc import Collection

from dbscan_cli.commands.options import Space, Tuning
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.methods.dbscan import Border
from dbscan_cli.engine.run import THRESHOLD_FLOOR, Method, Parameters
from dbscan_cli.errors import DataError, UsageError, counted

DEFAULT_MIN_SAMPLES = Parameters().min_samples


def check_methods(
    methods: Collection[Method], tuning: Tuning, space: Space, gives_density: bool, min_samples: Collection[int]
) -> None:
    """`gives_density` says that --eps or --min-samples was given."""
    if gives_density and not {Method.DBSCAN, Method.MULTI_DENSITY} & set(methods):
        raise UsageError("K-Means takes --n-clusters, not --eps or --min-samples.")
    if tuning.border and Method.DBSCAN not in methods:
        raise UsageError("--border applies only to --method dbscan.")
    if (tuning.n_init or tuning.max_iter) and Method.KMEANS not in methods:
        raise UsageError("--n-init and --max-iter apply only to --method kmeans.")
    if Method.KMEANS in methods and space.time is not None:
        raise UsageError("K-Means has no neighbours, so --time does not apply. Use --method dbscan.")
    if Method.MULTI_DENSITY in methods and min(min_samples, default=THRESHOLD_FLOOR) < THRESHOLD_FLOOR:
        raise UsageError(f"--method multi-density needs --min-samples of at least {THRESHOLD_FLOOR}.")


def check_cluster_count(cloud: Cloud, n_clusters: int) -> None:
    if 0 < len(cloud) < n_clusters:
        raise DataError(f"--n-clusters {n_clusters} is more than the table's {counted(len(cloud), 'row')}.")


def base_parameters(method: Method, tuning: Tuning, seed: int) -> Parameters:
    defaults = Parameters()
    return Parameters(
        method,
        border=tuning.border or Border.NEAREST,
        min_cluster_size=tuning.min_cluster_size,
        n_init=tuning.n_init or defaults.n_init,
        max_iter=tuning.max_iter or defaults.max_iter,
        seed=seed,
    )
