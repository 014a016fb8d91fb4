"""Moves a row group to another place in a file, by editing its footer. pyarrow can join footers, but not edit them.

A footer is nested structures in Thrift's compact protocol. Each field has a number and a type, and is copied by type.
"""

import io

import pyarrow as pa
import pyarrow.parquet as pq

MAGIC = b"PAR1"
_TRUE, _FALSE, _BYTE, _INT16, _INT32, _INT64, _DOUBLE, _BINARY, _LIST, _SET, _MAP, _STRUCT = range(1, 13)
# The numbers of the fields that lead from the footer to a value, as in parquet.thrift.
_ROW_GROUP, _COLUMN_CHUNK, _COLUMN = (4,), (4, 1), (4, 1, 3)
_ORDINAL = (*_ROW_GROUP, 7)
_OFFSETS = {(*_ROW_GROUP, 5), (*_COLUMN_CHUNK, 2), (*_COLUMN, 9), (*_COLUMN, 10), (*_COLUMN, 11)}


def split_file(content: pa.Buffer) -> tuple[pa.Buffer, bytes]:
    """Returns a file's pages and its footer."""
    end = len(content) - len(MAGIC) - 4
    start = end - int.from_bytes(content[end : end + 4], "little")
    return content[len(MAGIC) : start], content[start:end].to_pybytes()


def moved(footer: bytes, distance: int, ordinal: int) -> pq.FileMetaData:
    """Returns the footer of one row group, for when it lies `distance` bytes later and follows `ordinal` others."""
    source, copy = io.BytesIO(footer), bytearray()

    def integer(added: int = 0) -> int:
        """Copies a number of 7 bits per byte, with `added` added unless it is 0, which marks an unused offset."""
        value, shift = 0, 0
        while (byte := source.read(1)[0]) & 0x80:
            value, shift = value | (byte & 0x7F) << shift, shift + 7
        value |= byte << shift
        copy.extend(_encoded(value and value + added))
        return value

    def raw(size: int) -> bytes:
        copy.extend(content := source.read(size))
        return content

    def value(kind: int, path: tuple[int, ...]) -> None:
        if path == _ORDINAL:
            source.read(1)
            copy.extend(_encoded(2 * ordinal))  # the lowest bit is the sign
        elif kind in (_INT16, _INT32, _INT64):
            integer(2 * distance if path in _OFFSETS else 0)
        elif kind in (_LIST, _SET):
            size, item_kind = divmod(raw(1)[0], 16)
            for _ in range(integer() if size == 15 else size):
                value(max(item_kind, _BYTE), path)  # in a list, a boolean takes a byte
        elif kind == _STRUCT:
            field = 0
            while header := raw(1)[0]:
                field = field + header // 16 if header >= 16 else integer() // 2
                value(header % 16, (*path, field))
        else:
            raw(integer() if kind == _BINARY else {_TRUE: 0, _FALSE: 0, _BYTE: 1, _DOUBLE: 8}[kind])

    value(_STRUCT, ())
    return pq.read_metadata(pa.BufferReader(MAGIC + copy + len(copy).to_bytes(4, "little") + MAGIC))


def _encoded(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _encoded(value >> 7)
