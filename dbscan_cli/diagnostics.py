"""How a run deals with problems that do not stop it: it collects warnings, and it may skip or fill invalid rows.

All are context variables. They apply to the calling thread and to the work that it hands to the thread pool, so
any layer can use them without an extra parameter, and runs on different threads do not affect each other.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from dbscan_cli.errors import Place


class Notice(NamedTuple):
    """One warning."""

    text: str
    place: Place | None = None
    urgent: bool = False  # worth showing before the run ends, because the user may want to stop it

    def __str__(self) -> str:
        return self.text if self.place is None else f"{self.place}: {self.text}"


class _Collector(NamedTuple):
    notices: list[Notice]
    on_urgent: Callable[[Notice], None] | None


_collector: ContextVar[_Collector | None] = ContextVar("warning_collector", default=None)
_skips_invalid: ContextVar[bool] = ContextVar("skips_invalid", default=False)
_fills_missing: ContextVar[bool] = ContextVar("fills_missing", default=False)


def warn(text: str, place: Place | None = None, urgent: bool = False) -> None:
    """Adds a warning to the current run. Outside a run, as in the estimators, it is an ordinary Python warning."""
    notice, collector = Notice(text, place, urgent), _collector.get()
    if collector is None:
        warnings.warn(str(notice), stacklevel=2)
    elif notice not in collector.notices:
        collector.notices.append(notice)
        if urgent and collector.on_urgent is not None:
            collector.on_urgent(notice)


@contextmanager
def collecting_warnings(on_urgent: Callable[[Notice], None] | None = None) -> Iterator[list[Notice]]:
    """Collects the block's distinct warnings in the list that it yields. An enclosing block does not see them."""
    notices: list[Notice] = []
    token = _collector.set(_Collector(notices, on_urgent))
    try:
        yield notices
    finally:
        _collector.reset(token)


def collected_warnings() -> list[Notice]:
    """Returns the warnings of the current run so far."""
    collector = _collector.get()
    return [] if collector is None else list(collector.notices)


@contextmanager
def skipping_invalid(enabled: bool, fills: bool = False) -> Iterator[None]:
    """Sets whether the block skips invalid rows, or fails on the first, and whether it fills in missing features."""
    skip_token, fill_token = _skips_invalid.set(enabled), _fills_missing.set(fills)
    try:
        yield
    finally:
        _skips_invalid.reset(skip_token)
        _fills_missing.reset(fill_token)


def skips_invalid() -> bool:
    return _skips_invalid.get()


def fills_missing() -> bool:
    return _fills_missing.get()
