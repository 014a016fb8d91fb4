"""Errors that the user can fix, and helpers that put users' text safely into a message.

`cli/app.py` turns an error into a message and an exit code, and the Python interface into a ValueError.
"""

import re
import sys
from collections.abc import Iterable
from contextvars import ContextVar
from typing import NamedTuple

_LONGEST_QUOTE = 60
# Ordinary in text, although `isprintable` rejects them: other spaces, joiners, and direction marks (not overrides).
_HARMLESS = {*"\xa0\u1680\u202f\u205f\u3000\u200c\u200d\u200e\u200f\u061c", *map(chr, range(0x2000, 0x200B))}

# What `quoted` and `listed` write for a hyphen. The Python interface sets a placeholder while it runs, so that a
# column named `--eps` is not mistaken for the option when flags are translated to keywords.
user_hyphen: ContextVar[str] = ContextVar("user_hyphen", default="-")


class Place(NamedTuple):
    """A position in an input, such as `points.csv, line 7, column 'x'`."""

    source: str
    number: int  # from 1
    unit: str = "line"  # or "row", in a file that has no lines
    column: str | None = None

    def in_column(self, name: str) -> "Place":
        return self._replace(column=name)

    def __str__(self) -> str:
        position = f"{self.source}, {self.unit} {self.number}"
        return position if self.column is None else f"{position}, column {quoted(self.column)}"


class Failure(Exception):
    """An error that the user can fix. Its message starts with the option or the place in the input that is at fault."""

    exit_code = 1

    def __init__(self, problem: str, place: Place | None = None, option: str | None = None) -> None:
        super().__init__(problem)
        self.problem, self.place, self.option = problem, place, option

    def __str__(self) -> str:
        return ": ".join(str(part) for part in (self.option, self.place, self.problem) if part is not None)


class DataError(Failure):
    """Bad data, or a failure to read or write."""


class InvalidRow(DataError):
    """A row that cannot be clustered, and that `--on-invalid skip` would leave out."""

    remedy = "pass --on-invalid skip"

    def __str__(self) -> str:
        return f"{super().__str__()} Fix it, or {self.remedy}."


class AmbiguousData(DataError):
    """A value that can be read in two ways, such as 01/02/2024. More rows of its column might settle which is meant."""


class UsageError(Failure):
    """Wrong options, or options that do not fit the table's columns."""

    exit_code = 2


class TooMuchNoise(Failure):
    exit_code = 3


def missing_extra(feature: str, extra: str) -> DataError:
    """Returns the error for a feature whose libraries are not installed."""
    return DataError(f"{feature} needs the extra dbscan-cli[{extra}]. In a checkout, run: pip install '.[{extra}]'")


def printable(text: str | bytes) -> str:
    """Escapes control characters and invalid UTF-8 in users' text, so that it is safe to print in a terminal."""
    raw = text if isinstance(text, bytes) else text.encode("utf-8", "surrogateescape")
    decoded = raw.decode("utf-8", "backslashreplace")
    return "".join(char if char.isprintable() or char in _HARMLESS else ascii(char)[1:-1] for char in decoded)


def shortened(text: str | bytes, longest: int = _LONGEST_QUOTE) -> str:
    return printable(text[:longest]) + ("..." if len(text) > longest else "")


def quoted(text: str | bytes) -> str:
    """Formats a name or a cell for a message."""
    return f"'{shortened(text)}'".replace("-", user_hyphen.get())


def listed(names: Iterable[str], most: int = 12, longest: int = _LONGEST_QUOTE) -> str:
    """Formats names for a message, separated by commas. A long list is cut short."""
    shown = [shortened(name, longest).replace("-", user_hyphen.get()) or "(unnamed)" for name in names]
    return ", ".join(shown if len(shown) <= most else [*shown[: most - 2], f"... {len(shown) - most + 2:,} more"])


def shell_words(words: Iterable[str]) -> str:
    """Joins the words of a command, quoted so that a shell reads them back as they are. On Windows it is PowerShell."""
    if sys.platform == "win32":
        return " ".join(map(_powershell_word, words))
    import shlex

    def escaped(word: str) -> str:
        data = word.encode("utf-8", "surrogateescape")
        return (
            "$'"
            + "".join(chr(byte) if 32 <= byte < 127 and byte not in b"'\\" else f"\\x{byte:02x}" for byte in data)
            + "'"
        )

    return " ".join(shlex.quote(word) if word.isprintable() else escaped(word) for word in words)


def _powershell_word(word: str) -> str:
    if re.fullmatch(r"[\w./:=+-]+(,[a-zA-Z_]\w*)*", word, re.ASCII) and not re.match(r"-[^-].*[.:]", word):
        return word
    if word.isprintable():
        return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", word) + "'"  # curly quotes end a string too
    return (
        '"' + "".join(char if char.isalnum() or ord(char) > 0xFFFF else f"$([char]{ord(char)})" for char in word) + '"'
    )


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def either(names: Iterable[str]) -> str:
    """Returns `a, b or c`."""
    *others, last = names
    return f"{', '.join(others)} or {last}" if others else last
