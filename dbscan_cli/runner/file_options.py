"""The options about files, which only the command has."""

import codecs
from dataclasses import dataclass
from typing import Any

from dbscan_cli.errors import UsageError, quoted
from dbscan_cli.io.table import ReadOptions
from dbscan_cli.options.flags import OUTPUT, READING, OptionGroup, count_flag, flag

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


def output_flag(help: str) -> Any:
    return flag(OUTPUT, "--output", "-o", metavar="FILE", help=help)


def format_flag() -> Any:
    return flag(OUTPUT, "--format", metavar="NAME", help="csv, tsv, parquet, jsonl, arrow, geojson, las or laz.")


@dataclass(frozen=True, kw_only=True)
class InputOptions(OptionGroup):
    inputs: list[str] | None = flag(
        READING,
        metavar="[INPUT]...",
        help="CSV, Parquet, JSON Lines, Arrow, GIS or LAS files. None, or -, is standard input.",
    )
    delimiter: str | None = flag(
        READING, "--delimiter", "-d", metavar="CHAR", help="The separator, such as ';' or tab."
    )
    decimal: str | None = flag(READING, "--decimal", metavar="CHAR", help="The decimal mark: . or ,")
    header: bool | None = flag(READING, "--header/--no-header", help="Is the first row names?")
    skip_rows: int | None = count_flag(READING, "--skip-rows", least=0, help="Lines above the header.")
    encoding: str | None = flag(READING, "--encoding", metavar="NAME", help="Such as utf-16 or cp1252.")

    def check(self) -> None:
        self.read_options()

    def read_options(self) -> ReadOptions:
        if self.decimal not in (None, ".", ","):
            raise UsageError(f"--decimal must be . or , not {quoted(self.decimal or '')}.")
        return ReadOptions(self._delimiter(), self.decimal, self.header, self.skip_rows, self._encoding())

    def _delimiter(self) -> str | None:
        if self.delimiter is None:
            return None
        delimiter = _DELIMITER_NAMES.get(self.delimiter.lower(), self.delimiter)
        if len(delimiter) != 1 or not delimiter.isascii() or delimiter.isalnum() or delimiter in '"\r\n.+-':
            raise UsageError(
                f"--delimiter must be one character such as , or ; or the word tab, not {quoted(delimiter)}."
            )
        return delimiter

    def _encoding(self) -> str | None:
        if not self.encoding:
            return None
        try:
            "".encode(self.encoding)  # unlike a lookup, this refuses codecs that are not for text
        except LookupError:
            raise UsageError(f"--encoding {quoted(self.encoding)} is unknown. Try utf-16 or cp1252.") from None
        return codecs.lookup(self.encoding).name
