"""How a text file spells its records, and a parser for a few of them at a time."""

import csv
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from dbscan_cli.io.formats.csv.split import single_spaced

BOM = b"\xef\xbb\xbf"
LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


@dataclass(frozen=True, eq=False)
class Dialect:
    delimiter: str = ","
    aligned: bool = False  # the delimiter is a space, and stands for any run of spaces and tabs
    decimal: str | None = None  # None if the first rows do not show it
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
        """The field that has no value. Among runs of spaces an empty one would vanish."""
        return b"NaN" if self.aligned else b""

    def reader(self, lines: list[bytes]) -> Any:
        """Returns a `csv.reader` over the lines."""
        if self.aligned:
            lines = LINE.findall(single_spaced(np.frombuffer(b"".join(lines), np.uint8)).tobytes())
        csv.field_size_limit(2**31 - 1)
        return csv.reader(map(decode, lines), delimiter=self.delimiter)

    def cells(self, record: bytes) -> list[str]:
        return next(self.reader([record]), [])


def decode(raw: bytes) -> str:
    return raw.decode("utf-8", "surrogateescape")


def in_quotes(text: bytes) -> bytes:
    return b'"' + text.replace(b'"', b'""') + b'"'
