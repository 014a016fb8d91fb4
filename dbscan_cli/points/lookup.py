"""Finds the columns that an option names: by name, position, range or pattern."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from dbscan_cli.errors import UsageError, listed, quoted
from dbscan_cli.points.names import folded


class ColumnFinder:
    """Looks columns up by name or position, in constant time."""

    def __init__(self, names: list[str]) -> None:
        self._names = names
        self._by_folded_name: dict[str, list[int]] = {}
        for place, name in enumerate(names):
            self._by_folded_name.setdefault(folded(name), []).append(place)

    def named(self, name: str) -> list[int]:
        """Returns the indices of the columns of this name: the exact matches, or else those that differ in case."""
        similar = self._by_folded_name.get(folded(name), [])
        return [place for place in similar if self._names[place] == name] or similar

    def find(self, name: str, option: str) -> int:
        """Returns the index of the one column that has this name or position."""
        found = self.named(name)
        if len(found) > 1:
            places = " and ".join(str(place + 1) for place in found)
            problem = f"several columns are named {quoted(name)}. Give a position instead: {places}."
            raise UsageError(problem, option=option)
        if found:
            return found[0]
        if name.strip().isdecimal() and 1 <= int(name) <= len(self._names):
            return int(name) - 1
        hint = " Positions count from 1." if name.strip().isdecimal() else ""
        problem = f"there is no column {quoted(name)}.{hint} The columns are: {listed(self._names, 30)}."
        raise UsageError(problem, option=option)

    def expand(self, name: str, option: str) -> list[int] | None:
        """Returns the columns of a range such as 3-9 or a pattern such as emb_*. None if it is neither, or a name."""
        if self.named(name):
            return None
        if ends := re.fullmatch(r"\s*(\d{1,9})-(\d{1,9})\s*", name, re.ASCII):
            first, last = map(int, ends.groups())
            if not 1 <= first <= last <= len(self._names):
                problem = f"the range {quoted(name)} must rise, within the positions 1 to {len(self._names):,}."
                raise UsageError(problem, option=option)
            return list(range(first - 1, last))
        if not set(name) & set("*?["):
            return None
        found = [place for place, own in enumerate(self._names) if fnmatchcase(folded(own), folded(name))]
        if not found:
            problem = f"no column matches {quoted(name)}. The columns are: {listed(self._names, 30)}."
            raise UsageError(problem, option=option)
        return found


def find_column(names: list[str], name: str, option: str) -> int:
    return ColumnFinder(names).find(name, option)


def find_columns(names: list[str], entries: Sequence[str], option: str) -> list[int]:
    """Returns the indices of a list option's columns: names, ranges and patterns, separated by commas."""
    finder = ColumnFinder(names)
    found: list[int] = []
    named: list[int] = []
    for entry in entries:
        for part in [entry] if finder.named(entry) else entry.split(","):
            if (matches := finder.expand(part, option)) is None:
                named.append(finder.find(part, option))
                found.append(named[-1])
            else:
                found += matches
    if len(set(named)) < len(named):
        raise UsageError(f"{option} names a column twice.")
    return list(dict.fromkeys(found))


def check_new_columns(names: list[str], added: Sequence[str]) -> None:
    finder = ColumnFinder(names)
    for name in added:
        if finder.named(name):
            raise UsageError(
                f"The table already has a column {quoted(name)}. Pass --label-column NAME to name the new ones."
            )
