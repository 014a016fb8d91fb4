"""The options for the report, the plot and the summary."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import ClassVar

from dbscan_cli.errors import UsageError, either, missing_extra, quoted
from dbscan_cli.io.files.outputs import STANDARD_OUTPUT
from dbscan_cli.options.flags import OUTPUT, RUNNING, OptionGroup, flag
from dbscan_cli.points.columns import find_columns

_PLOT_SUFFIXES = (".png", ".svg", ".pdf", ".html")


@dataclass(frozen=True, kw_only=True)
class DisplayOptions(OptionGroup):
    report: str | None = flag(OUTPUT, "--report", metavar="FILE", help="The summary as JSON.")
    plot: str | None = flag(
        OUTPUT, "--plot", metavar="FILE", help="A .png, .svg, .pdf or .html plot. - draws in the terminal."
    )
    show: list[str] | None = flag(OUTPUT, "--show", metavar="COLS", help="More columns for the .html page, or all.")
    quiet: bool = flag(RUNNING, "--quiet", "-q", help="Print only warnings and errors.", default=False)

    def check(self) -> None:
        if self.plot_file is not None and not self.plot_file.lower().endswith(_PLOT_SUFFIXES):
            raise UsageError(
                f"--plot takes a {either(_PLOT_SUFFIXES)} file, or - for the terminal, not {quoted(self.plot_file)}."
            )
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
    def plots_page(self) -> bool:
        return (self.plot or "").lower().endswith(".html")

    @property
    def plots_in_terminal(self) -> bool:
        return self.plot == STANDARD_OUTPUT

    @property
    def plot_file(self) -> str | None:
        return None if self.plots_in_terminal else self.plot


@dataclass(frozen=True, kw_only=True)
class KdistDisplayOptions(DisplayOptions):
    show: ClassVar[None] = None  # type: ignore[misc]  # not an option, because the page of kdist has no rows
