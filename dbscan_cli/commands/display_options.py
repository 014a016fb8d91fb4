"""The options for what a run shows."""

from dataclasses import dataclass

from dbscan_cli.errors import UsageError, quoted
from dbscan_cli.options.flags import OUTPUT, RUNNING, OptionGroup, flag
from dbscan_cli.tables.outputs import STANDARD_OUTPUT

_PLOT_SUFFIXES = (".png", ".svg", ".pdf")


@dataclass(frozen=True, kw_only=True)
class DisplayOptions(OptionGroup):
    report: str | None = flag(OUTPUT, "--report", metavar="FILE", help="The summary as JSON.")
    plot: str | None = flag(
        OUTPUT, "--plot", metavar="FILE", help="A .png, .svg or .pdf plot. - draws in the terminal."
    )
    quiet: bool = flag(RUNNING, "--quiet", "-q", help="Print only warnings and errors.", default=False)

    def check(self) -> None:
        if self.plot_file is not None and not self.plot_file.lower().endswith(_PLOT_SUFFIXES):
            raise UsageError(
                f"--plot takes a .png, .svg or .pdf file, or - for the terminal, not {quoted(self.plot_file)}."
            )

    @property
    def plots_in_terminal(self) -> bool:
        return self.plot == STANDARD_OUTPUT

    @property
    def plot_file(self) -> str | None:
        return None if self.plots_in_terminal else self.plot
