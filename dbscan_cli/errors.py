"""Failures that the user can mend. `cli.py` turns them into a message and an exit code."""

from collections.abc import Iterable

_LONGEST_QUOTE = 60


class Failure(Exception):
    exit_code = 1


class DataError(Failure):
    """Bad data, or a failure to read or write."""


class CompileError(DataError):
    """A kernel could not be compiled or loaded. `args[0]` is the whole reason; the message is one line."""

    def __str__(self) -> str:
        reason = shortened(" ".join(self.args[0].split()), 120)
        return f"Cannot compile the engine for this machine ({reason}). Try reinstalling numba and llvmlite."


class UsageError(Failure):
    """Wrong options, or options that do not fit the table's columns."""

    exit_code = 2


class TooMuchNoise(Failure):
    exit_code = 3


def missing_extra(feature: str, extra: str) -> DataError:
    """Returns the error for a feature whose libraries are not installed."""
    return DataError(f"{feature} needs the extra dbscan-cli[{extra}]. In a checkout, run: pip install '.[{extra}]'")


def printable(text: str | bytes) -> str:
    """Returns users' text with its control characters spelled out, so that it cannot drive a terminal."""
    raw = text if isinstance(text, bytes) else text.encode("utf-8", "surrogateescape")
    decoded = raw.decode("utf-8", "backslashreplace")
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in decoded)


def shortened(text: str | bytes, longest: int = _LONGEST_QUOTE) -> str:
    return printable(text[:longest]) + ("..." if len(text) > longest else "")


def quoted(text: str | bytes) -> str:
    return f"'{shortened(text)}'"


def listed(names: Iterable[str], most: int = 12, longest: int = _LONGEST_QUOTE) -> str:
    shown = [shortened(name, longest) or "(unnamed)" for name in names]
    return ", ".join(shown if len(shown) <= most else [*shown[: most - 2], f"... {len(shown) - most + 2:,} more"])


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def either(names: Iterable[str]) -> str:
    """Returns `a, b or c`."""
    *others, last = names
    return f"{', '.join(others)} or {last}" if others else last
