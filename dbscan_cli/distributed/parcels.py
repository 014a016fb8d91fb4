"""How arrays travel through Dask's shuffle.

Dask shuffles pandas frames. Each row of ours is a whole parcel of points for one destination, in Arrow's
stream format, which spares Dask the sorting of single points.
"""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dbscan_cli.tables import arrow

DESTINATION = "to"
Parcel = dict[str, Any]  # numpy arrays, or Arrow arrays of bytes, all of one length


def _packed(parcel: Parcel) -> bytes:
    batch, sink = pa.record_batch(parcel), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as stream:
        stream.write_batch(batch)
    return sink.getvalue().to_pybytes()


def serialize(parcels: dict[int, Parcel]) -> pd.DataFrame:
    contents = pd.arrays.ArrowExtensionArray(arrow.from_bytes([_packed(parcel) for parcel in parcels.values()]))
    return pd.DataFrame({DESTINATION: np.array(list(parcels), np.int64), "parcel": contents})


def deserialize(frame: pd.DataFrame) -> Parcel:
    """All of a destination's parcels as one. Empty if there is none."""
    if not len(frame):
        return {}
    tables = [pa.ipc.open_stream(content).read_all() for content in frame["parcel"]]
    data = pa.concat_tables(tables, promote_options="permissive")
    return {
        name: arrow.whole(column) if arrow.is_text(column.type) else column.to_numpy()
        for name, column in zip(data.column_names, data.columns, strict=True)
    }
