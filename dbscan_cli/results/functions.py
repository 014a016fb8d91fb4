"""The functions of --aggregate, and how they are asked for."""

import re
from collections.abc import Sequence
from enum import StrEnum

from dbscan_cli.errors import UsageError, either, quoted


class Function(StrEnum):
    SUM = "sum"
    MEAN = "mean"
    MEDIAN = "median"
    MIN = "min"
    MAX = "max"
    DISTINCT = "distinct"
    TOP = "top"


_ENTRY = re.compile(rf"(.+?):\s*({'|'.join(Function)})\s*(?:,|$)", re.IGNORECASE | re.ASCII)


def parse_aggregates(entries: Sequence[str]) -> list[tuple[str, Function]]:
    """Reads the values of --aggregate. A column's name may hold commas and colons."""
    for entry in entries:
        if not entry or _ENTRY.sub("", entry):
            raise UsageError(f"--aggregate takes COL:FN, where FN is {either(Function)}. It cannot be {quoted(entry)}.")
    return [(column, Function(name.lower())) for entry in entries for column, name in _ENTRY.findall(entry)]
