"""The report of a run. `--report` writes it as JSON, and the summary is drawn from it. See docs/commands.md."""

from typing import NotRequired, TypedDict

import numpy as np

from dbscan_cli.engine.arrays import Flags, Ints, Numbers
from dbscan_cli.engine.clustering import Clustering
from dbscan_cli.engine.methods.base import DensityMethod, Fit, Method
from dbscan_cli.engine.methods.dbscan import DBSCAN
from dbscan_cli.engine.methods.hdbscan import HDBSCAN, HDBSCANFit
from dbscan_cli.engine.methods.kmeans import KMeans, KMeansFit
from dbscan_cli.engine.methods.multi_density import MultiDensityFit
from dbscan_cli.points.points import Points

LARGEST_SHOWN = 8

Scores = dict[str, float | None]


class Report(TypedDict):
    """What every run reports."""

    inputs: list[str]
    rows: int
    skipped: int
    lines_left_out: int
    columns: list[str]
    left_out: list[str]
    dimensions: int
    metric: str
    latitude: str | None
    eps_unit: str | None
    scale: str
    weight: str | None
    by: list[str]
    groups: int | None
    time: str | None
    time_eps: str | None
    warnings: list[str]
    seconds: dict[str, float]


class Densest(TypedDict):
    neighbors: float
    row: int
    at: list[float] | None


class Alternative(TypedDict):
    """Another eps that scores nearly as well as the suggested one."""

    eps: float
    clusters: int
    score: float  # as a share of the best


class Stretch(TypedDict):
    """A range of eps over which the clusters last, and the best eps in it."""

    eps: float
    low: float
    high: float
    clusters: int


class MethodReport(TypedDict):
    method: str
    eps: float | None
    min_samples: int | None
    eps_auto: NotRequired[bool]
    border_rule: NotRequired[str | None]
    min_cluster_size: NotRequired[int]
    min_cluster_size_range: NotRequired[list[int]]  # where it differs between groups
    selection: NotRequired[str]
    n_clusters: NotRequired[int]
    inertia: NotRequired[float | None]
    densest: NotRequired[Densest]
    thresholds: NotRequired[list[float]]


class LargeCluster(TypedDict):
    cluster: int
    size: int
    weight: NotRequired[float]
    weight_share: NotRequired[float]
    threshold: NotRequired[float]
    name: NotRequired[str]
    traits: NotRequired[str]


class CountReport(TypedDict):
    clusters: int
    core: int | None  # None for a method without roles
    border: int | None
    noise: int
    largest: list[LargeCluster]


Regrouping = TypedDict("Regrouping", {"from": list[int], "to": list[int]})


class Changes(TypedDict):
    """What became of the ids since the last run."""

    new: list[int]
    gone: list[int]
    merged: list[Regrouping]
    split: list[Regrouping]


class OddRow(TypedDict):
    row: int
    outlier: float | None  # None if it is infinite
    reason: str | None


class ClusterReport(Report, MethodReport, CountReport):
    """The report of `cluster` and `predict`."""

    alternatives: NotRequired[list[Alternative]]  # with a suggested eps
    scores: NotRequired[Scores]
    scores_sampled: NotRequired[bool]
    min_duration: NotRequired[str]
    parts: NotRequired[int]  # on Dask
    assigned: NotRequired[int]  # noise rows that --assign-noise gave a cluster
    track: NotRequired[str]
    changes: NotRequired[Changes]
    next_id: NotRequired[int]
    model: NotRequired[str]
    worst: NotRequired[list[OddRow]]
    unseen_groups: NotRequired[list[str]]


class Outcome(TypedDict):
    """A clustering in brief, for a table of several."""

    clusters: int
    noise: int
    largest_share: float


class Candidate(Outcome):
    eps: float


class KdistReport(Report):
    eps: float | None  # None for a table with no rows
    min_samples: int
    knee: NotRequired[float]
    alternatives: NotRequired[list[Alternative]]
    lasting: NotRequired[list[Stretch]]
    undefined: NotRequired[int]
    quantiles: NotRequired[dict[str, float]]
    candidates: NotRequired[list[Candidate]]
    counted_eps: NotRequired[float]
    suggested_min_samples: NotRequired[int | None]


def describe_input(points: Points, time_eps: str | None, seconds: dict[str, float]) -> Report:
    """Returns the common part of a report. The caller fills in `inputs` and `warnings`."""
    names, selection, groups = points.table.names, points.selection, points.cloud.groups
    used = set(selection.used)
    return Report(
        inputs=[],
        rows=points.table.rows,
        skipped=points.skipped,
        lines_left_out=points.table.lines_left_out,
        columns=[names[column] for column in selection.coordinates],
        left_out=[name for column, name in enumerate(names) if column not in used],
        dimensions=points.unscaled.shape[1],
        metric=str(selection.metric),
        latitude=names[selection.coordinates[0]] if selection.geographic and len(selection.coordinates) == 2 else None,
        eps_unit=selection.eps_unit,
        scale=str(points.scale_name),
        weight=None if selection.weight is None else names[selection.weight],
        by=[names[column] for column in selection.by],
        groups=None if groups is None else int(np.count_nonzero(np.bincount(groups))),
        time=None if selection.time is None else ",".join(names[column] for column in selection.time_columns),
        time_eps=time_eps,
        warnings=[],
        seconds=seconds,
    )


def describe_method(method: Method, eps_is_auto: bool = False) -> MethodReport:
    report = MethodReport(method=method.name, eps=None, min_samples=None)
    if isinstance(method, DensityMethod):
        report["eps"], report["eps_auto"], report["min_samples"] = method.eps, eps_is_auto, method.min_samples
        report["border_rule"] = str(method.border) if isinstance(method, DBSCAN) else None
        report["min_cluster_size"] = method.min_cluster_size or 1
    if isinstance(method, HDBSCAN):
        report["selection"] = str(method.selection)
    if isinstance(method, KMeans):
        report["n_clusters"] = method.n_clusters
    return report


def describe_fit(fit: Fit, points: Points, eps_is_auto: bool = False) -> MethodReport:
    """Returns the method's parameters, and what only this method finds."""
    report = describe_method(fit.method, eps_is_auto)
    if isinstance(fit, KMeansFit):
        report["inertia"] = finite_inertia(fit)
    if isinstance(fit, HDBSCANFit):
        groups = points.cloud.groups
        sizes = fit.min_sizes if groups is None else fit.min_sizes[np.bincount(groups) > 0]
        report["min_cluster_size"] = int(sizes.max())
        if sizes.min() < sizes.max():
            report["min_cluster_size_range"] = [int(sizes.min()), int(sizes.max())]
    if isinstance(fit, MultiDensityFit):
        row, at = int(points.rows_of(np.array(fit.densest.row))), points.unscaled[fit.densest.row]
        report["densest"] = Densest(
            neighbors=fit.densest.neighbours, row=row + 1, at=at.tolist() if len(at) <= 3 else None
        )
        report["thresholds"] = fit.clustering.per_cluster["threshold"].tolist()
    return report


def finite_inertia(fit: Fit) -> float | None:
    """Returns the inertia, or None if there is none or it is past what float64 and JSON can hold."""
    return fit.inertia if isinstance(fit, KMeansFit) and np.isfinite(fit.inertia) else None


def largest_first(totals: Numbers, has_rows: Flags) -> Ints:
    """Returns the few clusters that have the highest totals. A tie goes to the lower number."""
    cutoff = np.sort(totals)[-LARGEST_SHOWN:].min(initial=totals.max(initial=0))
    contenders = np.flatnonzero((totals >= cutoff) & has_rows)
    return contenders[np.argsort(-totals[contenders], kind="stable")[:LARGEST_SHOWN]]


def rank_clusters(sizes: Ints, weights: Numbers | None = None, whole_weight: float = 0) -> list[LargeCluster]:
    """Returns the largest clusters by rows, or by their weights if they have any."""
    entries = []
    for cluster in largest_first(sizes if weights is None else weights, sizes > 0).tolist():
        entries.append(LargeCluster(cluster=cluster, size=int(sizes[cluster])))
        if weights is not None:
            entries[-1]["weight"] = float(weights[cluster])
            entries[-1]["weight_share"] = float(weights[cluster] / (whole_weight or 1))
    return entries


def describe_counts(sizes: Ints, core: int | None, noise: int) -> CountReport:
    return CountReport(
        clusters=int(np.count_nonzero(sizes)),
        core=core,
        border=None if core is None else int(sizes.sum()) - core,
        noise=noise,
        largest=rank_clusters(sizes),
    )


def describe_clustering(clustering: Clustering) -> CountReport:
    core = None if clustering.core is None else int(np.count_nonzero(clustering.core))
    return describe_counts(clustering.sizes, core, clustering.noise)


def describe_outcome(clustering: Clustering) -> Outcome:
    share = int(clustering.sizes.max(initial=0)) / max(len(clustering.labels), 1)
    return Outcome(clusters=clustering.count, noise=clustering.noise, largest_share=share)
