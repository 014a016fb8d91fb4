"""Reads a model of any released format. See docs/model-format.md."""

import json
import zlib
from dataclasses import fields
from typing import Any

import numpy as np
import pyarrow as pa

from dbscan_cli.engine.arrays import Ints
from dbscan_cli.engine.clustering import NOISE
from dbscan_cli.engine.methods import METHODS
from dbscan_cli.engine.methods.base import Method
from dbscan_cli.engine.methods.dbscan import Border
from dbscan_cli.engine.methods.hdbscan import ClusterSelection
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.errors import DataError
from dbscan_cli.io import arrow
from dbscan_cli.io.columnar.vectors import vectors_of
from dbscan_cli.io.files.sources import Source, opened
from dbscan_cli.io.formats.parquet import load_parquet
from dbscan_cli.io.table import Kind
from dbscan_cli.model.model import CHECKSUM_KEY, FORMAT_VERSION, SETTINGS_KEY, Anchors, Model, TimeAxis
from dbscan_cli.points.categories import Categories, Groups, combined
from dbscan_cli.points.scaling import Scale, Scaling


def load_model(source: Source, hint: str) -> Model:
    """Reads a model. `hint` tells the user what to do about a file that is none."""
    with opened(source) as file:
        data = load_parquet(source, file).data if file.is_parquet else pa.table({})
    metadata = data.schema.metadata or {}
    if SETTINGS_KEY not in metadata:
        raise DataError(f"{source.name} is not a model, or is damaged. {hint}")
    try:
        settings = json.loads(metadata[SETTINGS_KEY])
        if settings["version"] > FORMAT_VERSION:
            raise DataError(
                f"{source.name} has model format {settings['version']}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade dbscan-cli."
            )
        if int(metadata[CHECKSUM_KEY]) != zlib.crc32(metadata[SETTINGS_KEY]):
            raise ValueError("checksum")
        return _model(_from_format_1(settings) if settings["version"] == 1 else settings, data)
    except (ValueError, KeyError, TypeError, AttributeError, IndexError) as error:
        raise DataError(f"The model {source.name} is damaged. Restore it from a copy, or make it again.") from error


def _from_format_1(settings: dict[str, Any]) -> dict[str, Any]:
    """Returns the settings as format 2 has them. The rows need no change."""
    return settings | {
        "border": Border.NEAREST,
        "selection": None,
        "min_cluster_size": None,
        "eps_unit": "m" if settings["metric"] == Metric.HAVERSINE else None,
        "crs": None,
        "time": None,
        "points": settings["cores"],
        "next_id": settings["clusters"],
        "rows": None,
    }


def _method(settings: dict[str, Any], clusters: int) -> Method:
    values: dict[str, Any] = {
        **{name: settings[name] for name in ("eps", "min_samples", "min_cluster_size")},
        "border": Border(settings["border"] or Border.NEAREST),
        "selection": ClusterSelection(settings["selection"] or ClusterSelection.EOM),
        "n_clusters": clusters,
    }
    kind = METHODS[settings["method"]]
    return kind(**{field.name: values[field.name] for field in fields(kind) if field.name in values})


def _scale(scale: dict[str, Any] | None) -> Scaling | Scale:
    if scale is None:
        return Scale.NONE
    if scale["centre"] is None:
        return Scale(scale["method"])
    return Scaling(Scale(scale["method"]), np.array(scale["centre"], float), np.array(scale["spread"], float))


def _groups(data: pa.Table, count: int) -> Groups | None:
    if not count:
        return None
    cells = (arrow.cast(arrow.whole(data[f"by_{place + 1}"]), pa.large_binary()) for place in range(count))
    encoded = (arrow.call("dictionary_encode", column) for column in cells)
    return combined([Categories(arrow.to_numpy(column.indices), column.dictionary) for column in encoded])


def _places(ids: Ints, clusters: Ints) -> Ints:
    """Returns where each of the clusters is among the rising ids. NOISE stays."""
    with_noise = np.append(NOISE, ids)
    places = np.searchsorted(with_noise, clusters).astype(np.int32)
    if (with_noise.take(places) != clusters).any():
        raise ValueError("ids")
    return places - 1


def _model(settings: dict[str, Any], data: pa.Table) -> Model:
    metric, groups = Metric(settings["metric"]), _groups(data, len(settings["by"]))
    points, centres = slice(settings["points"]), slice(settings["points"], settings["points"] + settings["centres"])
    clusters = arrow.to_numpy(data["cluster"]).astype(np.int64, copy=False)
    ids = np.sort(clusters[centres][clusters[centres] != NOISE])
    if len(data) < centres.stop or ids.max(initial=-1) >= settings["next_id"]:
        raise ValueError("rows")

    def anchors(rows: slice, column: str, axes: int, names: tuple[str, ...]) -> Anchors:
        part = data[rows]
        coords = vectors_of(part[column], axes)
        if not np.isfinite(coords).all():
            raise ValueError("coordinates")
        values = {name: arrow.to_numpy(part[name], 0) for name in names if name in data.column_names}
        return Anchors(coords, _places(ids, clusters[rows]), None if groups is None else groups.codes[rows], values)

    keys = [] if groups is None else groups.keys()
    min_sizes = np.zeros(len(keys), np.int64)
    if groups is not None and "min_size" in data.column_names:
        min_sizes[groups.codes[centres.stop :]] = arrow.to_numpy(data["min_size"][centres.stop :], 0)
    return Model(
        method=_method(settings, len(ids)),
        ids=ids,
        next_id=settings["next_id"],
        is_blank=settings["rows"] == 0 and settings["next_id"] == 0,
        columns=settings["columns"],
        kind=Kind[settings["kind"].upper()],
        geographic=settings["geographic"],
        crs=settings["crs"],
        metric=metric,
        in_degrees=settings["eps_unit"] == "deg",
        scale=_scale(settings["scale"]),
        magnitude=float(settings["magnitude"]),
        by=settings["by"],
        group_keys={key: number for number, key in enumerate(keys)},
        min_sizes=min_sizes,
        time=None if settings["time"] is None else TimeAxis(**settings["time"]),
        points=anchors(points, "point", settings["axes"], ("time", "exit", "densest")),
        centres=anchors(centres, "centre", 3 if metric is Metric.HAVERSINE else settings["axes"], ("birth",)),
    )
