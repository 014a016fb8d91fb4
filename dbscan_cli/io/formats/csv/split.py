"""Finds where records end, by the same rules as Arrow's parser and Python's `csv`.

A quote opens a quoted field only at the start of a field. Elsewhere it is an ordinary character.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dbscan_cli.io import arrow
from dbscan_cli.threads import in_parallel

LF, CR, QUOTE, SPACE, TAB = b'\n\r" \t'
_LINE_END = re.compile(rb"\r\n?|\n|\Z")


class Split(NamedTuple):
    ends: np.ndarray  # one past each record's line end
    lines: np.ndarray | range  # the line on which each record starts, from 0
    line_count: int  # up to the last record's end


def line_ends(data: np.ndarray) -> np.ndarray:
    """Returns the position after each LF, CRLF and lone CR."""
    positions = np.flatnonzero(data <= CR)
    found = data.take(positions)
    is_end = found == LF
    if not is_end.all():
        is_end |= (found == CR) & (data.take(positions + 1, mode="clip") != LF)
        positions = positions[is_end]
    return positions + 1


def unquoted(data: np.ndarray, separators: bytes, positions: np.ndarray) -> np.ndarray:
    """Flags the sorted positions that are outside quotes. `data` must start at a record's start."""
    quotes = np.flatnonzero(data == QUOTE)
    if not len(quotes):
        return np.ones(len(positions), bool)
    starts_field = np.zeros(256, bool)
    starts_field[[*separators, LF, CR]] = True
    # In well-formed text every other quote opens a field or is the second of a doubled pair.
    before = data[quotes[2 if quotes[0] == 0 else 0 :: 2] - 1]
    if (starts_field[before] | (before == QUOTE)).all():
        return np.searchsorted(quotes, positions) & 1 == 0
    # Otherwise look at runs of quotes. An even run changes nothing. An odd one at the start of a field
    # opens or closes; anywhere else it closes or is literal, and so always leaves us outside.
    firsts = np.flatnonzero(np.diff(quotes, prepend=-2) != 1)
    odd_runs = quotes[firsts[np.diff(firsts, append=len(quotes)) & 1 == 1]]
    toggles = starts_field[data[odd_runs - 1]] | (odd_runs == 0)
    toggled = np.cumsum(toggles)
    outside = (toggled - np.maximum.accumulate(np.where(toggles, 0, toggled))) & 1 == 0
    return np.append(True, outside)[np.searchsorted(odd_runs, positions)]


def split_records(data: np.ndarray, separators: bytes) -> Split:
    """Finds the whole records. Whatever follows the last end is an unfinished record."""
    ends = line_ends(data)
    outside = unquoted(data, separators, ends - 1)
    if outside.all():
        return Split(ends, range(len(ends)), len(ends))
    lines = np.append(0, np.flatnonzero(outside) + 1)
    return Split(ends[outside], lines[:-1], int(lines[-1]))


def split_in_parts(data: np.ndarray, separators: bytes, size: int) -> Iterator[tuple[int, Split]]:
    """Finds the whole records in parallel, in parts of about `size` bytes. Yields each part's start and its records.

    A part begins at a line end. If that turns out to be within quotes, it is split again from its record's start.
    """
    ends = (_LINE_END.search(data.data, mark) for mark in range(size, len(data), size))
    parts = list(pairwise(sorted({0, *(found.end() for found in ends if found), len(data)})))
    guesses = in_parallel(lambda part: split_records(data[slice(*part)], separators), parts)
    start = 0
    for (guessed_start, stop), guess in zip(parts, guesses, strict=True):
        if start != guessed_start and not (data[guessed_start:stop] == QUOTE).any():
            continue  # the open field does not end here
        split = guess if start == guessed_start else split_records(data[start:stop], separators)
        if len(split.ends):
            yield start, split
            start += int(split.ends[-1])


def body_ends(data: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Returns where each record's line end starts."""
    last = ends - 1
    after_cr = data.take(last - 1, mode="clip") == CR
    return last - (after_cr & (data.take(last) == LF)) if after_cr.any() else last


def field_counts(data: np.ndarray, separators: bytes, offsets: np.ndarray, aligned: bool) -> np.ndarray:
    """Counts each record's fields. If `aligned`, a run of spaces and tabs is one separator."""
    if not aligned:
        positions = np.flatnonzero(data == separators[0])
        return np.diff(np.searchsorted(positions[unquoted(data, separators, positions)], offsets)) + 1
    is_gap = _blanks(data) | (data == LF) | (data == CR)
    starts = np.flatnonzero(~is_gap & np.append(True, is_gap[:-1]))
    # What follows a line break in quotes is not a new field.
    starts = starts[unquoted(data, separators, starts)]
    return np.diff(np.searchsorted(starts, offsets))


def _blanks(data: np.ndarray) -> np.ndarray:
    """Flags the spaces and tabs that are outside quotes."""
    is_blank = (data == SPACE) | (data == TAB)
    if (data == QUOTE).any():
        positions = np.flatnonzero(is_blank)
        is_blank[positions] = unquoted(data, b" \t", positions)
    return is_blank


def single_spaced(data: np.ndarray) -> np.ndarray:
    """Returns records with one space between their fields and none around them, as Arrow's parser needs."""
    is_blank = _blanks(data)
    is_line_end = (data == LF) | (data == CR)
    if (data == TAB).any():
        data = np.where(is_blank, np.uint8(SPACE), data)
    # Of each run only the first blank stays, and only if a field comes before it.
    surplus = is_blank.copy()
    surplus[1:] &= is_blank[:-1] | is_line_end[:-1]
    ends_in_blanks = (is_blank[:-1] & is_line_end[1:]).any()
    if surplus.any():
        data = arrow.to_numpy(arrow.select(arrow.from_numpy(data), ~surplus))
    if ends_in_blanks:
        trailing = np.flatnonzero((data[:-1] == SPACE) & ((data[1:] == LF) | (data[1:] == CR)))
        data = np.delete(data, trailing[unquoted(data, b" ", trailing)])
    return data
