"""The model file: Parquet rows for the points, centres and groups, with the settings as JSON in its metadata.

Every released format can be read. docs/models.md describes them.
"""

import io
import json
import zlib
from dataclasses import fields
from enum import Enum
from itertools import accumulate, pairwise
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dbscan_cli.engine.arrays import Floats, Ints, Numbers
from dbscan_cli.engine.clustering import NOISE
from dbscan_cli.engine.methods import METHODS
from dbscan_cli.engine.methods.base import Arrays, Method, SavedRows
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.errors import DataError
from dbscan_cli.io import arrow
from dbscan_cli.io.files.sources import Source, opened
from dbscan_cli.io.formats import PARQUET
from dbscan_cli.io.formats.parquet.read import load_parquet
from dbscan_cli.io.table import Kind
from dbscan_cli.io.text.text_points import vectors_of
from dbscan_cli.model.model import EarlierRun, Model, TimeAxis
from dbscan_cli.points.categories import Categories, Groups, combined
from dbscan_cli.points.features import Learned
from dbscan_cli.points.scaling import NO_SCALING, Scale, ScaleRules, Scaling, parse_scale
from dbscan_cli.points.times import Clock
from dbscan_cli.results.labelled import as_table

FORMAT_VERSION = 4
_SETTINGS_KEY, _CHECKSUM_KEY = b"dbscan-cli.model", b"dbscan-cli.crc32"
_SECTIONS = ["point", "centre", "group", "sleeping"]  # the rows of the file, in order
_POINTS, _CENTRES, _GROUPS, _SLEEPING = range(4)
# The fields of a model that are saved as they are.
_PLAIN_SETTINGS = (
    *("columns", "geographic", "crs", "given_crs", "weight", "by", "time_format"),
    *("where", "fills", "fills_by_default", "scale_rows", "rows", "next_id"),
)
_FIXED_COLUMNS = ("role", "cluster", "point", "centre", "model")


def save_model(file: BinaryIO, model: Model) -> None:
    data, settings = _rows(model), json.dumps(_settings(model)).encode()
    with pq.ParquetWriter(
        file,
        data.schema,
        compression="none",  # coordinates hardly shrink
        use_dictionary=[name for name in data.column_names if name.startswith(("role", "cluster", "by_"))],
        write_statistics=False,
        store_schema=False,
        write_page_checksum=True,
    ) as writer:
        writer.write_table(data, row_group_size=max(1, 2**19 // model.points.coords.shape[1]))
        writer.add_key_value_metadata({_SETTINGS_KEY: settings, _CHECKSUM_KEY: str(zlib.crc32(settings))})


def _settings(model: Model) -> dict[str, Any]:
    scale: dict[str, Any] | None = None
    if isinstance(model.scale, Scaling):
        scale = {"method": model.scale.method, "centre": model.scale.centre.tolist()}
        scale["spread"] = model.scale.spread.tolist()
        scale["overrides"] = model.scale.overrides
    elif model.scale.changes_columns:
        scale = {"method": str(model.scale), "centre": None, "spread": None}
    categories, fill_values = model.learned
    eps_unit = "s" if model.is_time else None
    if model.is_scaled_automatically:
        eps_unit = "sd"
    elif model.metric is Metric.HAVERSINE:
        eps_unit = "deg" if model.in_degrees else "m"
    return {
        "version": FORMAT_VERSION,
        **{name: getattr(model, name) for name in _PLAIN_SETTINGS},
        "method": model.method.name,
        "parameters": {name: getattr(model.method, name) for name in model.method.parameter_names()},
        "given": sorted(model.method.given),
        "metric": model.metric,
        "eps_unit": eps_unit,
        "kind": model.kind.name.lower(),
        "axes": model.points.coords.shape[1],
        "scale": scale,
        "magnitude": model.magnitude,
        "medians": None if model.medians is None else model.medians.tolist(),
        "time": None if model.time is None else model.time._asdict(),
        "clock": None if model.clock is None else model.clock._asdict(),
        "categories": {
            axis: [value.decode("utf-8", "surrogateescape") for value in values] for axis, values in categories.items()
        },
        "fill_values": None if fill_values is None else fill_values.tolist(),
        "assign_noise": model.assigns_noise,
        "points": len(model.points.coords),
        "centres": len(model.centres.coords),
        "sleeping": [each.missed_runs for each in model.sleeping],
        "whole": [each.is_whole for each in model.sleeping],
    }


def _rows(model: Model) -> pa.Table:
    points, centres = model.points, model.centres
    sizes = [len(points.coords), len(centres.coords), len(model.groups), len(model.sleeping)]
    sections = np.repeat(np.arange(len(sizes), dtype=np.int8), sizes)

    def padded(section: int, values: Numbers, filler: int = 0) -> Numbers:
        before = sum(sizes[:section])
        return np.pad(values, (before, len(sections) - before - len(values)), constant_values=filler)

    def lists(section: int, matrix: Floats) -> pa.Array:
        offsets = np.append(0, np.cumsum(sections == section)) * matrix.shape[1]
        return pa.LargeListArray.from_arrays(arrow.from_numpy(offsets), arrow.from_numpy(matrix.ravel()))

    labels = padded(_POINTS, np.concatenate([points.labels, centres.labels]), NOISE)
    columns = {
        "role": pa.DictionaryArray.from_arrays(arrow.from_numpy(sections), arrow.from_strings(_SECTIONS), safe=False),
        "cluster": arrow.from_numpy(np.append(model.ids, NOISE).take(labels)),
        "point": lists(_POINTS, points.coords),
        "centre": lists(_CENTRES, centres.coords),
    }
    if points.groups is not None and centres.groups is not None:
        groups = padded(_POINTS, np.concatenate([points.groups, centres.groups, np.arange(len(model.groups))]), -1)
        for place in range(len(model.by)):
            names = arrow.from_bytes([b"", *(key[place] for key in model.groups)])
            columns[f"by_{place + 1}"] = arrow.take(names, groups + 1)
    for section, arrays in enumerate([points.values, centres.values]):
        for name, values in arrays.items():
            assert name not in columns, f"A model already has a column {name}"
            columns[name] = arrow.from_numpy(padded(section, values), sections == section)
    if model.sleeping:
        files = arrow.from_bytes([b"", *(_as_bytes(each.model) for each in model.sleeping)])
        columns["model"] = arrow.take(files, padded(_SLEEPING, np.arange(1, len(files))))
    return as_table(columns)


def _as_bytes(model: Model) -> bytes:
    save_model(file := io.BytesIO(), model)
    return file.getvalue()


def load_model(source: Source, hint: str) -> Model:
    """Reads a model of any released format. `hint` tells the user what to do if the file is not a model."""
    with opened(source) as file:
        data = load_parquet(source, file).data if file.format is PARQUET else pa.table({})
    if _SETTINGS_KEY not in (data.schema.metadata or {}):
        raise DataError(f"{source.name} is not a model, or is damaged. {hint}")
    try:
        model = _model(source, data)
    except (ValueError, KeyError, TypeError, AttributeError, IndexError) as error:
        raise DataError(f"The model {source.name} is damaged. Restore it from a copy, or make it again.") from error
    del data
    pa.default_memory_pool().release_unused()  # or Arrow would keep several times the model's size
    return model


def _current_settings(source: Source, metadata: dict[bytes, bytes]) -> dict[str, Any]:
    """Returns a file's settings, migrated to the current format. The rows of the earlier formats need no change."""
    settings = json.loads(metadata[_SETTINGS_KEY])
    if settings["version"] > FORMAT_VERSION:
        raise DataError(
            f"{source.name} has model format {settings['version']}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade dbscan-cli."
        )
    if int(metadata[_CHECKSUM_KEY]) != zlib.crc32(metadata[_SETTINGS_KEY]):
        raise ValueError("wrong checksum")
    if settings["version"] < 2:
        settings |= {"points": settings["cores"], "next_id": settings["clusters"]}
        settings |= dict.fromkeys(["eps_unit", "crs", "time", "rows"])
    if settings["version"] < 3:
        names = ["eps", "min_samples", "min_cluster_size", "border", "selection"]
        settings["parameters"] = {name: settings.get(name) for name in names}
        settings |= {"weight": None, "medians": None, "sleeping": [], "categories": {}, "fills": False, "where": []}
        settings |= dict.fromkeys(["clock", "fill_values", "given_crs"])
        settings["time_format"] = settings["time"] and settings["time"]["format"]
    if settings["version"] < 4:
        settings |= {
            "assign_noise": False,
            "fills_by_default": False,
            "scale_rows": None,
            "whole": [False] * len(settings["sleeping"]),
        }
        settings["given"] = ["method", *(name for name, value in settings["parameters"].items() if value is not None)]
        if settings["method"] == "manifold":
            settings["parameters"]["border"] = "noise"
    return settings


def _model(source: Source, data: pa.Table) -> Model:
    settings = _current_settings(source, data.schema.metadata)
    ends = [*accumulate([0, settings["points"], settings["centres"]]), len(data) - len(settings["sleeping"]), len(data)]
    sections = [slice(*pair) for pair in pairwise(ends)]
    metric, groups = Metric(settings["metric"]), _groups(data[: ends[_SLEEPING]], len(settings["by"]))
    clusters = arrow.to_numpy(data["cluster"]).astype(np.int64, copy=False)
    ids = np.sort(clusters[sections[_CENTRES]])
    ids = ids[ids != NOISE]
    if ends != sorted(ends) or ids.max(initial=-1) >= settings["next_id"]:
        raise ValueError("the rows do not match the settings")

    def saved(section: int, column: str, axes: int) -> SavedRows:
        rows = sections[section]
        coords = vectors_of(data[rows][column], axes)
        if not np.isfinite(coords).all():
            raise ValueError("a coordinate is missing")
        codes = None if groups is None else groups.codes[rows]
        return SavedRows(coords, _labels(ids, clusters[rows]), codes, _values(data[rows]))

    files = data[sections[_SLEEPING]]["model"].to_pylist() if settings["sleeping"] else []
    sleeping = [_model(source, pq.ParquetFile(pa.BufferReader(file)).read()) for file in files]
    points, kind = saved(_POINTS, "point", settings["axes"]), Kind[settings["kind"].upper()]
    medians = settings["medians"]
    if settings["version"] < 3 and kind is not Kind.VECTOR and len(points.coords):
        medians = np.median(points.coords, axis=0)
    learned = _learned(settings)
    return Model(
        **{name: settings[name] for name in _PLAIN_SETTINGS},
        method=_method(settings["method"], {"n_clusters": len(ids)} | settings["parameters"], settings["given"]),
        ids=ids,
        kind=kind,
        metric=metric,
        in_degrees=settings["eps_unit"] == "deg",
        scale=_scale(settings["scale"], learned, metric, settings["eps_unit"]),
        magnitude=float(settings["magnitude"]),
        medians=None if medians is None else np.array(medians, float),
        time=None if settings["time"] is None else TimeAxis(**settings["time"]),
        is_time=settings["eps_unit"] == "s",
        clock=None if settings["clock"] is None else Clock(**settings["clock"]),
        learned=learned,
        assigns_noise=settings["assign_noise"],
        points=points,
        centres=saved(_CENTRES, "centre", 3 if metric is Metric.HAVERSINE else settings["axes"]),
        groups=[] if groups is None else groups.keys(),
        sleeping=list(map(EarlierRun, sleeping, settings["sleeping"], settings["whole"])),
    )


def _method(name: str, parameters: dict[str, Any], given: list[str]) -> Method:
    kind = METHODS[name]
    values: dict[str, Any] = {}
    for each in fields(kind):
        if each.init and (value := parameters.get(each.name)) is not None:
            values[each.name] = type(each.default)(value) if isinstance(each.default, Enum) else value
    return kind(**values, given=frozenset(given))


def _learned(settings: dict[str, Any]) -> Learned:
    categories = {
        int(axis): [value.encode("utf-8", "surrogateescape") for value in values]
        for axis, values in settings["categories"].items()
    }
    return Learned(categories, None if settings["fill_values"] is None else np.array(settings["fill_values"], float))


def _scale(
    scale: dict[str, Any] | None, learned: Learned, metric: Metric, eps_unit: str | None
) -> Scaling | ScaleRules:
    if scale is None:
        return NO_SCALING
    if scale["centre"] is None:
        return parse_scale([scale["method"]])
    centre, spread = np.array(scale["centre"], float), np.array(scale["spread"], float)
    overrides = {int(axis): Scale(method) for axis, method in scale.get("overrides", {}).items()}
    sizes = {axis: len(values) for axis, values in learned.categories.items()}
    return Scaling(Scale(scale["method"]), centre, spread, overrides, sizes, metric.norm, eps_unit == "sd")


def _groups(data: pa.Table, count: int) -> Groups | None:
    if not count:
        return None
    cells = (arrow.cast(arrow.whole(data[f"by_{place + 1}"]), pa.large_binary()) for place in range(count))
    encoded = (arrow.call("dictionary_encode", column) for column in cells)
    return combined([Categories(arrow.to_numpy(column.indices), column.dictionary) for column in encoded])


def _values(section: pa.Table) -> Arrays:
    """Returns the times and the method's own columns that are filled in a section."""
    names = [name for name in section.column_names if name not in _FIXED_COLUMNS and not name.startswith("by_")]
    return {name: arrow.to_numpy(section[name]) for name in names if len(section) and not section[name].null_count}


def _labels(ids: Ints, clusters: Ints) -> Ints:
    """Returns the index of each cluster id in the ascending `ids`. NOISE stays."""
    ids_are_indices = np.array_equal(ids, np.arange(len(ids)))  # as in any model that is not tracked
    if ids_are_indices and clusters.min(initial=0) >= NOISE and clusters.max(initial=0) < len(ids):
        return clusters.astype(np.int32)
    with_noise = np.append(NOISE, ids)
    places = np.searchsorted(with_noise, clusters).astype(np.int32)
    if (with_noise.take(places) != clusters).any():
        raise ValueError("a point's cluster has no centre")
    return places - 1
