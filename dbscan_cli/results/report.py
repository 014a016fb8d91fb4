"""The report of a run. `--report` writes it as JSON, and the summary is drawn from it. See docs/reference.md."""

from typing import Any, NamedTuple, NotRequired, TypedDict

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints, Numbers
from dbscan_cli.engine.clustering import Clustering
from dbscan_cli.engine.histograms import Histogram
from dbscan_cli.points.points import Points
from dbscan_cli.points.units import format_eps
from dbscan_cli.progress import status
from dbscan_cli.results.labelled import largest_first

LARGEST_SHOWN = 8

Scores = dict[str, float | None]


class Decision(TypedDict):
    """A choice that no option made."""

    choice: str  # columns, gaps, metric, scaling, method or eps
    value: Any
    source: str  # rule or model
    reason: str
    option: str  # that overrides it


class Report(TypedDict):
    """The keys that every command's report has."""

    inputs: list[str]
    rows: int
    skipped: int
    excluded: int
    filled: int  # cells
    where: list[str]
    lines_left_out: int
    columns: list[str]
    columns_auto: bool
    categories: list[str]
    left_out: list[str]
    left_out_as: dict[str, list[str]]  # by reason, where all the measurements were taken
    decisions: list[Decision]
    rounded_eps: NotRequired[list[float]]  # for each eps from --noise, a shorter one with the same clusters
    dimensions: int
    metric: str
    latitude: str | None
    eps_unit: str | None
    unit_metres: float | None  # the length of a projected CRS's unit, if --eps was given as a length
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
    """A range of eps over which the main clusters are stable, and the best eps in it."""

    eps: float
    low: float
    high: float
    clusters: int


class MethodReport(TypedDict):
    """The keys that `Method.report` and `Fit.report` give."""

    method: str
    eps: float | None
    min_samples: int | None
    eps_auto: NotRequired[bool]
    noise_share: NotRequired[float]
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
    group: NotRequired[str]  # the values of the --by columns
    duration: NotRequired[float]  # in seconds
    place_name: NotRequired[str]


class CountReport(TypedDict):
    clusters: int
    core: int | None  # None for a method without roles
    border: int | None
    noise: int
    largest: list[LargeCluster]


Regrouping = TypedDict("Regrouping", {"from": list[int], "to": list[int]})


class Changes(TypedDict):
    """How the tracked cluster ids have changed since the last run."""

    new: list[int]
    returned: list[int]
    gone: list[int]
    merged: list[Regrouping]
    split: list[Regrouping]


class OddRow(TypedDict):
    row: int
    outlier: float | None  # None if it is infinite
    reason: str | None


class ClusterReport(Report, MethodReport, CountReport):
    """The report of `cluster` and `predict`."""

    method_auto: NotRequired[bool]  # the manifold method was chosen for the many dimensions
    next: NotRequired[str]  # the options of a run that may be more useful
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
    """The main counts of a clustering, for a table that compares several."""

    clusters: int
    noise: int
    largest_share: float


class Candidate(Outcome):
    eps: float


class KdistReport(Report):
    eps: float | None  # None for a table with no rows
    min_samples: int
    noise_share: NotRequired[float]
    knee: NotRequired[float]
    alternatives: NotRequired[list[Alternative]]
    lasting: NotRequired[list[Stretch]]
    undefined: NotRequired[int]
    quantiles: NotRequired[dict[str, float]]
    candidates: NotRequired[list[Candidate]]
    counted_eps: NotRequired[float]
    suggested_min_samples: NotRequired[int | None]


def describe_input(points: Points, time_eps: str | None) -> Report:
    """Returns the common part of a report. The caller fills in `inputs` and `warnings`."""
    names, selection, groups = points.table.names, points.selection, points.cloud.groups
    used = set(selection.used)
    left_out_as: dict[str, list[str]] = {}
    for column, reason in sorted(selection.left_out.items()):
        left_out_as.setdefault(str(reason), []).append(names[column])
    return Report(
        inputs=[],
        rows=points.table.rows,
        skipped=points.skipped,
        excluded=points.table.rows - points.skipped - len(points.cloud),
        filled=points.filled_cells,
        where=list(filter(None, points.preprocessing.where)),
        lines_left_out=points.table.lines_left_out,
        columns=list(points.table.pair_columns) or [names[column] for column in selection.coordinates],
        columns_auto=selection.found_by is not None,
        categories=[names[column] for column in selection.categories],
        left_out=[name for column, name in enumerate(points.table.stored.names) if column not in used],
        left_out_as=left_out_as,
        decisions=[],
        dimensions=points.unscaled.shape[1],
        metric=str(selection.metric),
        latitude=names[selection.coordinates[0]] if selection.geographic and len(selection.coordinates) == 2 else None,
        eps_unit=points.eps_unit,
        unit_metres=selection.unit_metres,
        scale=str(points.scale_name),
        weight=None if selection.weight is None else names[selection.weight],
        by=[names[column] for column in selection.by],
        groups=None if groups is None else int(np.count_nonzero(np.bincount(groups))),
        time=None if selection.time is None else ",".join(names[column] for column in selection.time_columns),
        time_eps=time_eps,
        warnings=[],
        seconds=status.seconds,
    )


def eps_text(eps: float, report: Report) -> str:
    """Formats a distance of the report as --eps takes it."""
    return format_eps(eps, report["eps_unit"], report["unit_metres"])


def rounded(eps: float, report: Report) -> float:
    """Returns the short form of an eps that --noise chose. Any other eps stays as it is."""
    if len(repr(eps)) < 8:
        return eps
    return min((other for other in report.get("rounded_eps", ()) if eps <= other < 1.01 * eps), default=eps)


def point_count(report: Report) -> int:
    """Returns how many rows were clustered."""
    return report["rows"] - report["skipped"] - report["excluded"]


def rank_clusters(sizes: Ints, weights: Numbers | None = None, whole_weight: float = 0) -> list[LargeCluster]:
    """Returns the largest clusters by rows, or by their weights if they have any."""
    entries = []
    for cluster in largest_first(sizes, weights)[:LARGEST_SHOWN].tolist():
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


class EpsChart(NamedTuple):
    """What DBSCAN finds at each eps, in steps of about 2%."""

    eps: Floats
    clusters: Ints
    noise_share: Floats
    is_sampled: bool  # or interpolated


class KdistCharts(NamedTuple):
    k_distances: Floats  # the finite ones
    nearest: Histogram
    counts: Histogram | None  # with --eps
    by_eps: EpsChart
