"""Numbers the ids in two columns of pairs, in the order of their first appearance."""

from itertools import count

import numpy as np
import pyarrow as pa

from dbscan_cli.engine.arrays import Ints
from dbscan_cli.engine.pairwise.numbering import HashNumbering, text_hashes
from dbscan_cli.io import arrow
from dbscan_cli.io.text.formatting import as_text
from dbscan_cli.points.categories import plain_names
from dbscan_cli.threads import in_parallel

_BATCH = 2**16


def numbered_ids(left: pa.ChunkedArray, right: pa.ChunkedArray) -> tuple[Ints, pa.Array]:
    """Returns the numbers as [row, side], and each number's id as `plain_names` gives it. A null is empty."""
    batches = pa.Table.from_arrays([left, right], ["left", "right"]).to_batches(_BATCH)
    cells = list(in_parallel(lambda batch: [_without_nulls(column) for column in batch.columns], batches))
    numbers, ids = next(filter(None, (_by_hash(cells, len(left), seed) for seed in count())))
    if (plain := plain_names(ids)).equals(ids):
        return numbers, ids
    merged = arrow.call("dictionary_encode", plain)
    return arrow.to_numpy(merged.indices)[numbers], merged.dictionary


def _without_nulls(column: pa.Array) -> pa.Array:
    text = as_text(column)
    return arrow.joined(text) if text.null_count else text


def _hashes(text: pa.Array, seed: int) -> Ints:
    offsets = np.frombuffer(text.buffers()[1], np.int64, len(text) + 1, 8 * text.offset)
    return text_hashes(np.frombuffer(arrow.contents(text), np.uint8), offsets - offsets[0], seed)


def _by_hash(cells: list[list[pa.Array]], rows: int, seed: int) -> tuple[Ints, pa.Array] | None:
    """Numbers the batches' cells by their hashes. Returns None if two different ids had the same."""
    numbering, numbers, new_ids = HashNumbering(2 * rows), [], [arrow.from_bytes([])]
    hashes = in_parallel(lambda sides: np.stack([_hashes(side, seed) for side in sides], axis=1).ravel(), cells)
    for sides, own in zip(cells, hashes, strict=True):
        found, firsts = numbering.add(own)
        numbers.append(found.reshape(-1, 2))
        new_ids.append(arrow.take(pa.concat_arrays(sides), firsts // 2 + firsts % 2 * len(sides[0])))
    ids = pa.concat_arrays(new_ids)

    def is_right(batch: int) -> bool:
        return all(arrow.take(ids, numbers[batch][:, side]).equals(cells[batch][side]) for side in (0, 1))

    if not all(in_parallel(is_right, range(len(cells)))):
        return None
    return np.concatenate([np.empty((0, 2), np.int32), *numbers]), ids
