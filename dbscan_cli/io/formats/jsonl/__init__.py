"""JSON Lines: an object on each line, whose keys are the columns."""

from collections.abc import Sequence

from dbscan_cli.io.files.sources import Opened, Source
from dbscan_cli.io.formats.csv.piece import Piece
from dbscan_cli.io.formats.jsonl.parse import settle
from dbscan_cli.io.formats.jsonl.records import check_encoding, read_pieces
from dbscan_cli.io.formats.jsonl.table import JsonLinesTable
from dbscan_cli.io.formats.jsonl.write import write_records, write_table
from dbscan_cli.io.table import ReadOptions

__all__ = ["join_files", "read_file", "write_records", "write_table"]


def read_file(source: Source, file: Opened, options: ReadOptions) -> list[Piece]:
    check_encoding(source.name, options.encoding)
    return list(read_pieces(source.name, file.head, file.stream.read))


def join_files(files: Sequence[list[Piece]], options: ReadOptions) -> JsonLinesTable:
    """Returns the records as one table. Files may differ in their keys, as records may."""
    pieces = [piece for file in files for piece in file]
    return JsonLinesTable(pieces, settle(pieces[0]), options.decimal)
