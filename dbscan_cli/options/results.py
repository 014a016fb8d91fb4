"""The options that choose the rows, columns and tables that `cluster` and `predict` return."""

from typing import Any

from dbscan_cli.errors import UsageError
from dbscan_cli.options.flags import OUTPUT, OptionGroup, choices, column_flag, flag
from dbscan_cli.points.units import parse_noise_limit
from dbscan_cli.results.added import ADDED_COLUMNS, AddedColumn
from dbscan_cli.results.aggregates import AggregateFunction, parse_aggregates
from dbscan_cli.results.labelled import Outline, Role


def label_column_flag() -> Any:
    help = "In place of 'cluster' in the names of added columns."
    return flag(OUTPUT, "--label-column", metavar="NAME", help=help, default="cluster")


def truth_flag() -> Any:
    return column_flag(OUTPUT, "--truth", help="Score against the known labels in COL.")


class ResultOptions(OptionGroup):
    only: list[str] | None = flag(OUTPUT, "--only", metavar="ROLES", help=f"Write only these rows: {', '.join(Role)}.")
    add: list[str] | None = flag(OUTPUT, "--add", metavar="NAMES", help=f"More columns: {', '.join(ADDED_COLUMNS)}.")
    assign_noise: bool = flag(
        OUTPUT, "--assign-noise", help="Give noise rows the nearest cluster. Their role stays noise.", default=False
    )
    label_column: str = label_column_flag()
    truth: str | None = truth_flag()
    propagate: str | None = column_flag(
        OUTPUT, "--propagate", help="Add the commonest value of COL in each row's cluster."
    )
    aggregate: list[str] | None = flag(
        OUTPUT,
        "--aggregate",
        metavar="COL:FN",
        help=f"More for the cluster table: {', '.join(AggregateFunction)}. "
        "top, typical and keywords name the clusters.",
    )
    outline: Outline | None = flag(
        OUTPUT, "--outline", metavar="KIND", help="Shapes and areas in the cluster table: tight or convex."
    )
    max_noise: str | None = flag(
        OUTPUT,
        "--max-noise",
        metavar="LIMIT",
        help="Exit with 3 past this share (2%) or count of noise and skipped rows.",
    )

    def check(self) -> None:
        self.roles()
        self.added_columns()
        parse_aggregates(self.aggregate or ())
        if self.max_noise is not None:
            parse_noise_limit(self.max_noise)
        if not self.label_column.strip() or not self.label_column.isprintable():
            raise UsageError("--label-column needs a printable name.")

    def roles(self) -> list[Role]:
        return [Role(name) for name in choices(list(Role), self.only, "--only")]

    def added_columns(self) -> list[AddedColumn]:
        return [ADDED_COLUMNS[name] for name in choices(list(ADDED_COLUMNS), self.add, "--add")]
