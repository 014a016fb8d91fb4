"""How arrays travel through Dask's shuffle.

Dask shuffles pandas frames. Each row of ours is a whole batch of points for one destination, in Arrow's
stream format, which spares Dask the sorting of single points.
"""

from typing import Any

import dask.dataframe
import numpy as np
import pandas as pd
import pyarrow as pa

from dbscan_cli.io import arrow

DESTINATION = "to"
Batch = dict[str, Any]  # numpy arrays, or Arrow arrays of bytes, all of one length


def _packed(batch: Batch) -> bytes:
    records, sink = pa.record_batch(batch), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, records.schema) as stream:
        stream.write_batch(records)
    return sink.getvalue().to_pybytes()


def serialize(batches: dict[int, Batch]) -> pd.DataFrame:
    """Returns a frame with a row for each destination's batch."""
    contents = pd.arrays.ArrowExtensionArray(arrow.from_bytes([_packed(batch) for batch in batches.values()]))
    return pd.DataFrame({DESTINATION: np.array(list(batches), np.int64), "batch": contents})


def deserialize(frame: pd.DataFrame) -> Batch:
    """Returns all of a destination's batches as one, which is empty if there is none."""
    if not len(frame):
        return {}
    tables = [pa.ipc.open_stream(content).read_all() for content in frame["batch"]]
    data = pa.concat_tables(tables, promote_options="permissive")
    return {
        name: arrow.whole(column) if arrow.is_text(column.type) else column.to_numpy()
        for name, column in zip(data.column_names, data.columns, strict=True)
    }


def by_destination(frames: list[Any], count: int) -> list[Any]:
    """Shuffles delayed frames into one delayed frame for each of `count` destinations."""
    table = dask.dataframe.from_delayed(frames, meta=serialize({}), verify_meta=False)
    table = table.set_index(DESTINATION, divisions=list(range(count + 1)), shuffle_method="p2p")
    return list(table.to_delayed())
