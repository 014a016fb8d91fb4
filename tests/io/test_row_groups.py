"""Row groups that are encoded in parallel and joined make the file that pyarrow's own writer would."""

import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dbscan_cli.io.formats.parquet import write


def test_the_bytes_are_those_of_one_writer(monkeypatch):
    rows = np.arange(10 * 2**12 + 5)
    columns = {f"x{number}": rows / (number + 1) for number in range(16)}  # a list of 15 or more has a longer header
    columns |= {
        "kind": pa.array(np.array(["a", "b", None])[rows % 3]).dictionary_encode(),
        "flag": rows % 2 == 0,
        "nested": pa.array([{"items": [row] * (row % 3)} for row in rows.tolist()]),
    }
    data = pa.table(columns, metadata={"origin": "test"})
    monkeypatch.setattr(write, "_ROW_GROUP_BYTES", 1)
    write.write_parquet(joined := io.BytesIO(), data)
    pq.write_table(data, whole := io.BytesIO(), 2**12, use_dictionary=["kind"], use_compliant_nested_type=False)
    assert pq.read_metadata(joined).num_row_groups == 11 and joined.getvalue() == whole.getvalue()
