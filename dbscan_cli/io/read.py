"""Reads any inputs as one table."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from dbscan_cli.errors import DataError, UsageError
from dbscan_cli.io.filenames import includes_filename, with_filenames
from dbscan_cli.io.files.sources import Opened, Source, opened
from dbscan_cli.io.formats import (
    ARROW,
    CSV,
    GEOJSON,
    GEOPACKAGE,
    GPX,
    JSON_LINES,
    PARQUET,
    WORKBOOK,
    ZIP_START,
    FileFormat,
)
from dbscan_cli.io.formats.unsupported import refuse_unsupported
from dbscan_cli.io.table import ReadOptions, Table, check_size
from dbscan_cli.io.targets import Target
from dbscan_cli.progress import status

_SIGNATURE_BYTES = 2**13
_LONGEST_FEATURE = 2**24


class FormatModule(Protocol):
    """The functions of a module in `formats/`. A read-only format has the first two."""

    def read_file(self, source: Source, file: Opened, options: ReadOptions) -> Any:
        """Reads one file, as an object that has a number of `rows`, or as a list of such."""

    def join_files(self, files: Sequence[Any], options: ReadOptions) -> Table:
        """Returns the files that `read_file` read as one table, or fails if they do not fit together."""

    def write_table(self, target: Target, data: pa.Table) -> None:
        """Writes any table."""

    def write_records(self, target: Target, table: Any, added: pa.Table, keep: np.ndarray | None) -> None:
        """Writes a table of this format from its own records. Only a format that `keeps_records` has this."""


def module_of(file_format: FileFormat) -> FormatModule:
    return import_module(f"dbscan_cli.io.formats.{file_format.module_name}")


def read_table(sources: Sequence[Source], options: ReadOptions) -> Table:
    """Reads the inputs, which must all have one format."""
    status.begin("Reading")

    def read(source: Source, expected: FileFormat | None = None) -> tuple[FileFormat, Any]:
        with opened(source) as found:
            file = _detect_single_feature(_detect_in_archive(source, found))
            if expected and file.format is not expected:
                raise DataError(
                    f"{sources[0].name} is {expected.name} and {source.name} is {file.format.name}. "
                    "Inputs must be of one kind."
                )
            return file.format, _read_file(source, file, options)

    common, first = read(sources[0])
    each: Any = map
    if all(source.remote for source in sources) and common in (PARQUET, CSV, JSON_LINES, ARROW):  # safe in threads
        from dbscan_cli.io.files.s3 import concurrently as each
    others = [file for _, file in each(partial(read, expected=common), sources[1:])]
    return _joined(common, sources, [first, *others], options)


def table_of(source: Source, file: Opened, options: ReadOptions) -> Table:
    """Reads one input that is already open."""
    file = _detect_in_archive(source, file)
    return _joined(file.format, [source], [_read_file(source, file, options)], options)


def _detect_in_archive(source: Source, file: Opened) -> Opened:
    """Returns a ZIP archive with the format of its contents. Its list of members is at its end."""
    if not file.head.startswith(ZIP_START):
        return file
    from dbscan_cli.io.formats.archive import format_inside

    content = file.read()
    return Opened(format_inside(source.name, content), content, file.stream)


def _detect_single_feature(file: Opened) -> Opened:
    """Returns the file as GeoJSON if it is exactly one Feature. Only its end distinguishes that from JSON Lines."""
    if file.format is JSON_LINES and re.search(rb'"type"\s*:\s*"Feature"', file.head):
        file = file._replace(head=file.head + file.stream.read(_LONGEST_FEATURE))
        with suppress(ValueError, RecursionError):
            content = json.loads(file.head)
            if content.get("type") == "Feature" and "geometry" in content:
                return file._replace(format=GEOJSON)
    return file


def _read_file(source: Source, file: Opened, options: ReadOptions) -> object:
    # CSV is the fallback for any unknown file. With --skip-rows it can read the text below a PLY or ARFF header.
    may_be_sqlite = file.format is GEOPACKAGE and not (source.path and GEOPACKAGE.names(source.path))
    if may_be_sqlite or (file.format is CSV and not options.skip_rows):
        file = file._replace(head=file.head + file.stream.read(_SIGNATURE_BYTES))
        refuse_unsupported(source.name, file.head[:_SIGNATURE_BYTES])
    has_layers = file.format in (GEOPACKAGE, GPX, WORKBOOK) or file.head.startswith(ZIP_START)
    if options.layer is not None and not has_layers:
        raise UsageError(f"{source.name} is {file.format.name}, which has no layers or sheets.", option="--layer")
    file.format.check_installed()
    return module_of(file.format).read_file(source, file, options)


def _joined(common: FileFormat, sources: Sequence[Source], files: list[Any], options: ReadOptions) -> Table:
    table = module_of(common).join_files(files, options)
    table.format = common
    rows = [sum(part.rows for part in file) if isinstance(file, list) else file.rows for file in files]
    table.inputs = [(source.name, count) for source, count in zip(sources, rows, strict=True)]
    check_size("The input", table.rows)
    return with_filenames(table) if includes_filename(table.track_columns) else table
