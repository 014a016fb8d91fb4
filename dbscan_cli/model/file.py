"""Saved models: one Parquet file of core points and centres, with its settings as JSON. See docs/model-format.md."""

import json
import zlib
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.clustering import NOISE, first_rows
from dbscan_cli.engine.methods.base import Fit, Method
from dbscan_cli.engine.methods.dbscan import DBSCAN, Border
from dbscan_cli.engine.methods.kmeans import KMeans
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.engine.shapes import Shapes
from dbscan_cli.errors import DataError
from dbscan_cli.points.categories import Key
from dbscan_cli.points.points import Points
from dbscan_cli.points.scaling import Scale, Scaling
from dbscan_cli.points.units import METRES_PER_DEGREE
from dbscan_cli.tables import arrow
from dbscan_cli.tables.formats.parquet import load_parquet
from dbscan_cli.tables.sources import Source, opened
from dbscan_cli.tables.table import Kind
from dbscan_cli.tables.vectors import vectors_of

FORMAT_VERSION = 1
_SETTINGS, _CHECKSUM = b"dbscan-cli.model", b"dbscan-cli.crc32"


class Anchors(NamedTuple):
    """Core points or centres."""

    coords: Floats
    labels: Ints
    groups: Ints | None  # places in `Model.group_keys`


class Model(NamedTuple):
    method: Method
    clusters: int
    columns: list[str]
    kind: Kind
    geographic: bool
    metric: Metric
    in_degrees: bool
    scaling: Scaling | None
    magnitude: float
    by: list[str]
    group_keys: dict[Key, int]
    cores: Anchors
    centres: Anchors  # in the searched space


def save_model(file: BinaryIO, points: Points, fit: Fit) -> None:
    cloud, selection, names, scaling = points.cloud, points.selection, points.table.names, points.scaling
    clustering, unfiltered, method = fit.clustering, fit.unfiltered, fit.method
    # The cores and centres of clusters that were too small stay, as noise: their rows must not join another.
    cores = np.empty(0, np.intp) if unfiltered.core is None else np.flatnonzero(unfiltered.core)
    centres, members = Shapes(cloud, unfiltered).means, first_rows(unfiltered.labels, unfiltered.count)
    # A group with no core point gets a row too, so that it is known to have been seen.
    firsts = np.empty(0, np.intp) if points.groups is None else points.groups.first_rows()
    rows = np.concatenate([points.rows_of(cores), points.rows_of(members), firsts])
    sizes = [len(cores), len(centres), len(firsts)]
    columns = {
        "role": arrow.take(arrow.from_strings(["core", "centre", "group"]), np.repeat(np.arange(3), sizes)),
        "cluster": arrow.from_numpy(
            np.concatenate(
                [clustering.labels[cores], clustering.labels[members], np.full(len(firsts), NOISE)], dtype=np.int32
            )
        ),
        "point": _lists(cloud.coords[cores], before=0, after=len(rows) - len(cores)),
        "centre": _lists(centres, before=len(cores), after=len(firsts)),
    }
    for place, keys in enumerate(points.groups.names_at(rows) if points.groups else [], 1):
        columns[f"by_{place}"] = keys
    eps = method.eps if isinstance(method, DBSCAN) else None
    settings = json.dumps(
        {
            "version": FORMAT_VERSION,
            "method": method.name,
            "eps": eps * METRES_PER_DEGREE if eps and selection.in_degrees else eps,
            "degrees": {"eps": eps} if selection.in_degrees else None,
            "min_samples": method.min_samples if isinstance(method, DBSCAN) else None,
            "border": method.border if isinstance(method, DBSCAN) else None,
            "metric": cloud.metric,
            "columns": [names[column] for column in selection.coordinates],
            "kind": selection.kind.name.lower(),
            "geographic": selection.geographic,
            "axes": cloud.coords.shape[1],
            "scale": scaling
            and {"method": scaling.method, "centre": scaling.centre.tolist(), "spread": scaling.spread.tolist()},
            "magnitude": cloud.magnitude,
            "by": [names[column] for column in selection.by],
            "cores": len(cores),
            "centres": len(centres),
            "clusters": clustering.count,
        }
    ).encode()
    data = pa.Table.from_arrays(list(columns.values()), list(columns))
    with pq.ParquetWriter(
        file, data.schema, use_dictionary=["role"], store_schema=False, write_page_checksum=True
    ) as writer:
        writer.write_table(data, row_group_size=max(1, 2**22 // cloud.dims))
        writer.add_key_value_metadata({_SETTINGS: settings, _CHECKSUM: str(zlib.crc32(settings))})


def _lists(matrix: Floats, before: int, after: int) -> pa.Array:
    """Returns the matrix's rows as lists, between empty lists."""
    offsets = np.pad(np.arange(len(matrix) + 1) * matrix.shape[1], (before, after), "edge")
    return pa.LargeListArray.from_arrays(arrow.from_numpy(offsets), arrow.from_numpy(matrix.ravel()))


def load_model(source: Source) -> Model:
    hint = "The first argument of predict is a file from `dbscan cluster --save-model`."
    with opened(source) as file:
        data = load_parquet(source, file).data if file.is_parquet else pa.table({})
    metadata = data.schema.metadata or {}
    if _SETTINGS not in metadata:
        raise DataError(f"{source.name} is not a model, or is damaged. {hint}")
    try:
        settings = json.loads(metadata[_SETTINGS])
        if settings["version"] > FORMAT_VERSION:
            raise DataError(
                f"{source.name} has model format {settings['version']}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade dbscan-cli."
            )
        if int(metadata[_CHECKSUM]) != zlib.crc32(metadata[_SETTINGS]):
            raise ValueError("checksum")
        return _model(settings, data)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise DataError(f"The model {source.name} is damaged. Save it again with --save-model.") from error


def _method(settings: dict[str, Any]) -> Method:
    if settings["method"] == KMeans.name:
        return KMeans(n_clusters=settings["clusters"])
    if settings["method"] != DBSCAN.name:
        raise ValueError("method")
    border = Border(settings.get("border", Border.NEAREST))
    eps = (settings.get("degrees") or settings)["eps"]
    return DBSCAN(eps=eps, min_samples=settings["min_samples"], border=border)


def _model(settings: dict[str, Any], data: pa.Table) -> Model:
    metric, scale, by = Metric(settings["metric"]), settings["scale"], settings["by"]
    keys: dict[Key, int] = {}
    rows = zip(*(data[f"by_{place + 1}"].to_pylist() for place in range(len(by))), strict=True)
    groups = np.array([keys.setdefault(key, len(keys)) for key in rows], np.int32)

    def anchors(start: int, count: int, column: str, axes: int) -> Anchors:
        part = data[start : start + count]
        coords, labels = vectors_of(part[column], axes), arrow.to_numpy(part["cluster"])
        if len(part) != count or not np.isfinite(coords).all() or labels.max(initial=NOISE) >= settings["clusters"]:
            raise ValueError("rows")
        return Anchors(coords, labels, groups[start : start + count] if by else None)

    return Model(
        _method(settings),
        settings["clusters"],
        settings["columns"],
        Kind[settings["kind"].upper()],
        settings["geographic"],
        metric,
        settings.get("degrees") is not None,
        scale and Scaling(Scale(scale["method"]), np.array(scale["centre"], float), np.array(scale["spread"], float)),
        float(settings["magnitude"]),
        by,
        keys,
        anchors(0, settings["cores"], "point", settings["axes"]),
        anchors(
            settings["cores"], settings["centres"], "centre", 3 if metric is Metric.HAVERSINE else settings["axes"]
        ),
    )
