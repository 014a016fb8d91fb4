"""Writes a model: one Parquet file of points and centres, with its settings as JSON. See docs/model-format.md."""

import json
import zlib
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dbscan_cli.engine.arrays import Floats, Ints, Numbers
from dbscan_cli.engine.clustering import NOISE, first_rows
from dbscan_cli.engine.methods.base import Fit
from dbscan_cli.engine.methods.hdbscan import HDBSCANFit
from dbscan_cli.engine.shapes import Shapes
from dbscan_cli.io import arrow
from dbscan_cli.model.model import CHECKSUM_KEY, FORMAT_VERSION, SETTINGS_KEY, TimeAxis
from dbscan_cli.points.points import Points
from dbscan_cli.points.scaling import Scale
from dbscan_cli.points.times import kind_of_times
from dbscan_cli.results.labelled import Labelled, as_table

_POINTS, _CENTRES, _GROUPS = range(3)  # the file's sections, in order


def save_model(file: BinaryIO, labelled: Labelled, next_id: int) -> None:
    points, fit = labelled.points, labelled.fit
    cloud, unfiltered, ids = points.cloud, fit.unfiltered, np.append(labelled.numbers, NOISE)
    # The cores and centres of clusters that were not kept stay, as noise: their rows must not join another.
    stored, members = _stored_points(fit), first_rows(unfiltered.labels, unfiltered.count)
    # A group with no stored point gets a row too, so that it is known to have been seen.
    firsts = np.empty(0, np.intp) if points.groups is None else points.groups.first_rows()
    sizes = [len(stored), len(members), len(firsts)]
    sections = np.repeat(np.arange(3, dtype=np.int8), sizes)

    def only_in(section: int, values: Numbers) -> pa.Array:
        padded = np.pad(values, (sum(sizes[:section]), sum(sizes[section + 1 :])))
        return arrow.from_numpy(padded, sections == section)

    labels = [fit.clustering.labels[stored], fit.clustering.labels[members], np.full(len(firsts), NOISE)]
    roles = arrow.from_strings(["row" if isinstance(fit, HDBSCANFit) else "core", "centre", "group"])
    columns = {
        "role": pa.DictionaryArray.from_arrays(arrow.from_numpy(sections), roles, safe=False),
        "cluster": arrow.from_numpy(ids.take(np.concatenate(labels))),
        "point": _lists(cloud.coords.take(stored, axis=0), before=0, after=sum(sizes[_CENTRES:])),
        "centre": _lists(Shapes(cloud, unfiltered).means, before=len(stored), after=len(firsts)),
    }
    if points.groups is not None:
        rows = np.concatenate([points.rows_of(stored), points.rows_of(members), firsts])
        columns |= {f"by_{place}": keys for place, keys in enumerate(points.groups.names_at(rows), 1)}
    if cloud.times is not None:
        columns["time"] = only_in(_POINTS, cloud.times[stored])
    if isinstance(fit, HDBSCANFit):
        columns["exit"] = only_in(_POINTS, fit.tree.exits)
        columns["densest"] = only_in(_POINTS, fit.densest_by_row())
        columns["birth"] = only_in(_CENTRES, fit.reaches)
        if cloud.groups is not None:
            min_sizes = np.zeros(len(firsts), np.int64)
            min_sizes[cloud.groups] = fit.min_sizes[cloud.groups]
            columns["min_size"] = only_in(_GROUPS, min_sizes)

    counts = {"points": len(stored), "centres": len(members), "next_id": next_id, "rows": len(cloud)}
    settings = json.dumps({"version": FORMAT_VERSION, **_parameters(points, fit), **_space(points), **counts}).encode()
    data, repeating = as_table(columns), [name for name in columns if name.startswith(("role", "cluster", "by_"))]
    with pq.ParquetWriter(
        file,
        data.schema,
        compression="none",  # coordinates hardly shrink
        use_dictionary=repeating,
        write_statistics=False,
        store_schema=False,
        write_page_checksum=True,
    ) as writer:
        writer.write_table(data, row_group_size=max(1, 2**19 // cloud.dims))
        writer.add_key_value_metadata({SETTINGS_KEY: settings, CHECKSUM_KEY: str(zlib.crc32(settings))})


def _stored_points(fit: Fit) -> Ints:
    if isinstance(fit, HDBSCANFit):
        return np.arange(len(fit.unfiltered.labels))
    return np.empty(0, np.intp) if fit.unfiltered.core is None else np.flatnonzero(fit.unfiltered.core)


def _parameters(points: Points, fit: Fit) -> dict[str, Any]:
    method, min_cluster_size = fit.method, fit.method.min_cluster_size
    if isinstance(fit, HDBSCANFit) and points.groups is None:
        min_cluster_size = int(fit.min_sizes[0])
    return {
        "method": method.name,
        **{name: getattr(method, name, None) for name in ("eps", "min_samples", "border", "selection")},
        "min_cluster_size": min_cluster_size,
    }


def _space(points: Points) -> dict[str, Any]:
    """Returns the settings that say how a table's rows become points."""
    cloud, selection, names = points.cloud, points.selection, points.table.names
    return {
        "metric": cloud.metric,
        "eps_unit": selection.eps_unit,
        "columns": [names[column] for column in selection.coordinates],
        "kind": selection.kind.name.lower(),
        "geographic": selection.geographic,
        "crs": points.crs,
        "axes": cloud.coords.shape[1],
        "scale": _scale(points),
        "magnitude": cloud.magnitude,
        "by": [names[column] for column in selection.by],
        "time": _time(points),
    }


def _scale(points: Points) -> dict[str, Any] | None:
    scaling = points.scaling
    if scaling is None:
        return None
    if isinstance(points.preprocessing.scale, Scale) and not len(points.cloud):
        return {"method": points.preprocessing.scale, "centre": None, "spread": None}
    return {"method": scaling.method, "centre": scaling.centre.tolist(), "spread": scaling.spread.tolist()}


def _time(points: Points) -> dict[str, Any] | None:
    eps, times = points.preprocessing.time_eps, points.times
    if eps is None or times is None:
        return None
    names = [points.table.names[column] for column in points.selection.time_columns]
    unit = getattr(times.type, "unit", None)
    return TimeAxis(names, "".join(eps), points.preprocessing.time_format, kind_of_times(times.type), unit)._asdict()


def _lists(matrix: Floats, before: int, after: int) -> pa.Array:
    """Returns the matrix's rows as lists, between empty lists."""
    offsets = np.pad(np.arange(len(matrix) + 1) * matrix.shape[1], (before, after), "edge")
    return pa.LargeListArray.from_arrays(arrow.from_numpy(offsets), arrow.from_numpy(matrix.ravel()))
