"""The options that only the command line has: how files are read, and what is reported and plotted."""

import codecs
from importlib.util import find_spec
from typing import Any, ClassVar

from dbscan_cli.errors import UsageError, either, missing_extra, quoted
from dbscan_cli.io.files.outputs import STANDARD_OUTPUT
from dbscan_cli.io.table import ReadOptions
from dbscan_cli.options.flags import OUTPUT, READING, RUNNING, OptionGroup, count_flag, flag
from dbscan_cli.points.lookup import find_columns

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_PLOT_SUFFIXES = (".png", ".svg", ".pdf", ".html")


def output_flag(help: str) -> Any:
    return flag(OUTPUT, "--output", "-o", metavar="FILE", help=help)


def format_flag() -> Any:
    return flag(OUTPUT, "--format", metavar="NAME", help="csv, tsv, parquet, jsonl, arrow, geojson, las or laz.")


class InputOptions(OptionGroup):
    inputs: list[str] | None = flag(
        READING,
        metavar="[INPUT]...",
        help="CSV, Parquet, JSON Lines, Arrow, Excel, .npy, GIS or LAS files. None, or -, is standard input.",
    )
    delimiter: str | None = flag(
        READING, "--delimiter", "-d", metavar="CHAR", help="The separator, such as ';' or tab."
    )
    decimal: str | None = flag(READING, "--decimal", metavar="CHAR", help="The decimal mark: . or ,")
    header: bool | None = flag(READING, "--header/--no-header", help="Is the first row names?")
    skip_rows: int | None = count_flag(READING, "--skip-rows", least=0, help="Lines above the header.")
    encoding: str | None = flag(READING, "--encoding", metavar="NAME", help="Such as utf-16 or cp1252.")
    layer: str | None = flag(READING, "--layer", metavar="NAME", help="The sheet or GIS layer, if there are several.")

    def check(self) -> None:
        self.read_options()

    def read_options(self) -> ReadOptions:
        if self.decimal not in (None, ".", ","):
            raise UsageError(f"--decimal must be . or , not {quoted(self.decimal or '')}.")
        return ReadOptions(self._delimiter(), self.decimal, self.header, self.skip_rows, self._encoding(), self.layer)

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


class DisplayOptions(OptionGroup):
    report: str | None = flag(OUTPUT, "--report", metavar="FILE", help="The summary as JSON.")
    plot: str | None = flag(
        OUTPUT, "--plot", metavar="FILE", help="A .png, .svg, .pdf or .html plot. - draws in the terminal."
    )
    show: list[str] | None = flag(OUTPUT, "--show", metavar="COLS", help="More columns for the .html page, or all.")
    quiet: bool = flag(
        RUNNING,
        "--quiet",
        "-q",
        help="Print no summary: only errors, warnings and notes on automatic choices.",
        default=False,
    )

    def check(self) -> None:
        if self.plot_file is not None and not self.plot_file.lower().endswith(_PLOT_SUFFIXES):
            raise UsageError(f"--plot takes a {either(_PLOT_SUFFIXES)} file, or - for the terminal.")
        if self.show and not self.plots_page:
            raise UsageError("--show adds columns to a page, so it needs --plot FILE.html.")
        if self.plots_page and find_spec("plotly") is None:
            raise missing_extra("An .html plot", "html")

    def shown_columns(self, names: list[str]) -> list[int]:
        """Returns the positions of the --show columns. If a column is named `all`, `all` means only that column."""
        if self.show == ["all"] and "all" not in map(str.casefold, names):
            return list(range(len(names)))
        return find_columns(names, self.show, "--show") if self.show else []

    @property
    def explains(self) -> bool:
        """Whether anything shows more than the result itself."""
        return not self.quiet or self.report is not None or self.plot is not None

    @property
    def plots_page(self) -> bool:
        return (self.plot or "").lower().endswith(".html")

    @property
    def plots_in_terminal(self) -> bool:
        return self.plot == STANDARD_OUTPUT

    @property
    def plot_file(self) -> str | None:
        return None if self.plots_in_terminal else self.plot


class KdistDisplayOptions(DisplayOptions):
    show: ClassVar[None] = None  # type: ignore[misc]  # not an option, because the page of kdist has no rows
