"""`cluster`: the command's pipeline, for tables in memory."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

from dbscan_cli.api.frames import Frame, GeoPandasFrame, PandasFrame, frame_for
from dbscan_cli.api.keywords import option_groups, python_messages
from dbscan_cli.engine.arrays import Ints
from dbscan_cli.engine.clustering import NOISE
from dbscan_cli.pipeline.cluster import ClusterOptions, cluster_rows
from dbscan_cli.pipeline.limits import check_noise
from dbscan_cli.pipeline.result import Result
from dbscan_cli.progress import Status, reporting
from dbscan_cli.results.report import ClusterReport
from dbscan_cli.threads import cached_property

Names = str | Sequence[str] | None
Distance = float | str | timedelta | None
Duration = float | str | timedelta | None


class ClusterResult:
    """The result of `cluster`.

    Attributes
    ----------
    labels : each input row's cluster, as an array. Noise and skipped rows are -1.
    table : the input plus the added columns, of the input's type and with its index. An array becomes a pandas frame.
    clusters : one row per cluster, as `--cluster-table` writes it, of the same type. With `outline` it has a column
        `geometry`: shapely objects in pandas, WKB otherwise.
    report : what `--report` writes, as a dictionary.
    """

    def __init__(self, frame: Frame, result: Result, options: ClusterOptions) -> None:
        self._frame, self._result, self._options = frame, result, options
        self.labels: Ints = result.labelled.points.by_row(result.labelled.labels, NOISE)
        self.report: ClusterReport = result.report
        self.table: Any = frame.with_columns(result.added, result.keep)

    @cached_property
    def clusters(self) -> Any:
        with python_messages():
            if self._options.results.outline is None:
                return self._frame.from_arrow(self._result.cluster_table())
            return self._with_outlines()

    def _with_outlines(self) -> Any:
        from dbscan_cli.io.columnar.geometry import with_shapes

        geometries = self._result.geometries()
        clusters = self._frame.from_arrow(with_shapes(self._result.cluster_table(with_area=True), geometries))
        if isinstance(self._frame, PandasFrame):
            clusters["geometry"] = geometries.shapes
        if isinstance(self._frame, GeoPandasFrame):
            return type(self._frame.data)(clusters, geometry="geometry", crs=geometries.crs)
        return clusters

    def __repr__(self) -> str:
        counts = self.report["rows"], self.report["clusters"], self.report["noise"]
        return "ClusterResult(rows={}, clusters={}, noise={})".format(*counts)


def cluster(
    data: Any,
    *,
    eps: Distance = None,
    noise: float | str | None = None,
    min_samples: int | None = None,
    method: str | None = None,
    border: str | None = None,
    min_cluster_size: int | None = None,
    selection: str | None = None,
    max_cluster_size: int | None = None,
    allow_single_cluster: bool = False,
    n_clusters: int | None = None,
    n_init: int | None = None,
    max_iter: int | None = None,
    columns: Names = None,
    exclude: Names = None,
    lat: str | None = None,
    lon: str | None = None,
    metric: str | None = None,
    scale: Names | Mapping[str, str | float] = None,
    where: Names = None,
    crs: Any = None,
    weight: str | None = None,
    by: Names = None,
    time: Names = None,
    time_eps: Duration = None,
    time_format: str | None = None,
    min_duration: Duration = None,
    only: Names = None,
    add: Names = None,
    assign_noise: bool = False,
    label_column: str | None = None,
    truth: str | None = None,
    propagate: str | None = None,
    aggregate: Names | Mapping[str, Names] = None,
    outline: str | None = None,
    max_noise: int | str | None = None,
    on_invalid: str | None = None,
    threads: int | None = None,
    seed: int | None = None,
) -> ClusterResult:
    """Clusters a pandas, polars or Arrow table, or an array, as `dbscan cluster` does a file.

    Each keyword is the option of that name, and None selects its default: see `dbscan cluster --help`.
    Invalid values and bad data raise ValueError.

    >>> cluster(pings, eps="40m", by="van", time="seen_at", time_eps="5min").clusters  # doctest: +SKIP
    """
    keywords = {name: value for name, value in locals().items() if name != "data" and value is not None}
    frame = frame_for(data)
    with python_messages() as warnings:
        options = ClusterOptions(*option_groups(frame.default_keywords(keywords)))
        with options.run.applied(), reporting(Status()):
            result = cluster_rows(frame.table(), options)
        check_noise(options.results.max_noise, result.report)
    result.report["warnings"] = warnings
    return ClusterResult(frame, result, options)
