"""Numbers the ids in two columns of pairs, in the order of their first appearance."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from dbscan_cli.engine.arrays import Ints
from dbscan_cli.engine.pairwise.numbering import IdNumbers, Texts, text_hashes
from dbscan_cli.io import arrow
from dbscan_cli.io.table import Table
from dbscan_cli.io.text.formatting import as_text
from dbscan_cli.points.categories import plain_names
from dbscan_cli.threads import in_parallel


def numbered_ids(table: Table, columns: list[int]) -> tuple[Ints, pa.Array]:
    """Returns the numbers as [side, row], and each number's id as `plain_names` gives it. A null is empty."""
    numbering, numbers, start = IdNumbers(), np.empty((2, table.rows), np.int32), 0
    for left, right, hashes in in_parallel(_read, table.batches(columns)):
        numbers[:, start : start + hashes.shape[1]] = numbering.add(left, right, hashes)
        start += hashes.shape[1]
    ids = arrow.spans(*numbering.ids)
    if (plain := plain_names(ids)).equals(ids):
        return numbers, ids
    merged = arrow.call("dictionary_encode", plain)
    return arrow.to_numpy(merged.indices)[numbers], merged.dictionary


def _read(batch: Callable[[], pa.Table]) -> tuple[Texts, Texts, Ints]:
    left, right = map(_texts, batch().columns)
    return left, right, np.stack([text_hashes(left), text_hashes(right)])


def _texts(column: pa.ChunkedArray) -> Texts:
    text = as_text(arrow.whole(column))
    text = arrow.joined(text) if text.null_count else text
    offsets = np.frombuffer(text.buffers()[1], np.int64, len(text) + 1, 8 * text.offset)
    return Texts(np.frombuffer(arrow.contents(text), np.int8), offsets - offsets[0])
