"""The dialect of a delimited file, and a parser for small numbers of records."""

import csv
import re
from typing import Any, NamedTuple

import numpy as np

from dbscan_cli.io.formats.csv.split import single_spaced

BOM = b"\xef\xbb\xbf"
LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


class Dialect(NamedTuple):
    delimiter: str = ","
    aligned: bool = False  # the delimiter is a space, and stands for any run of spaces and tabs
    decimal: str | None = None  # the decimal mark, if it is known
    line_end: bytes = b"\n"
    bom: bytes = b""
    encoding: str | None = None

    @property
    def separators(self) -> bytes:
        """The bytes that end a field."""
        return b" \t" if self.aligned else self.delimiter.encode()

    @property
    def separator_pattern(self) -> str:
        """A regular expression for one of the separators."""
        return "[" + "".join(rf"\x{byte:02x}" for byte in self.separators) + "]"

    @property
    def missing(self) -> bytes:
        """The text of a missing value. Between runs of spaces an empty field would disappear."""
        return b"NaN" if self.aligned else b""

    def reader(self, lines: list[bytes], strict: bool = False) -> Any:
        """Returns a `csv.reader` over the lines."""
        if self.aligned:
            lines = LINE.findall(single_spaced(np.frombuffer(b"".join(lines), np.uint8)).tobytes())
        csv.field_size_limit(2**31 - 1)
        return csv.reader(map(decode, lines), delimiter=self.delimiter, strict=strict)

    def is_well_quoted(self, lines: list[bytes]) -> bool:
        try:
            list(self.reader(lines, strict=True))
        except csv.Error:
            return False
        return True

    def cells(self, record: bytes) -> list[str]:
        return next(self.reader([record]), [])


def decode(raw: bytes) -> str:
    return raw.decode("utf-8", "surrogateescape")


def in_quotes(text: bytes) -> bytes:
    return b'"' + text.replace(b'"', b'""') + b'"'
