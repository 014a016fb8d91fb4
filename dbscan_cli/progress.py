"""Progress and timing. Any layer writes to `status`, and the progress bar and the report read the run's `Status`."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, cast


@dataclass
class Status:
    """The progress of one run."""

    stage: str = ""
    fraction: float | None = None  # of the stage, if known
    seconds: dict[str, float] = field(default_factory=lambda: {"read": 0.0, "cluster": 0.0, "write": 0.0})

    def begin(self, stage: str) -> None:
        self.stage, self.fraction = stage, None

    @contextmanager
    def timing(self, phase: str) -> Iterator[None]:
        """Adds the block's time to one of `seconds`, less the time that inner blocks add."""
        started = perf_counter() - sum(self.seconds.values())
        yield
        self.seconds[phase] += perf_counter() - sum(self.seconds.values()) - started


_UNWATCHED = Status()
_current: ContextVar[Status] = ContextVar("status", default=_UNWATCHED)


@contextmanager
def reporting(watched: Status) -> Iterator[Status]:
    """Sends this thread's progress, and that of the work it hands to the pool, to `watched`."""
    token = _current.set(watched)
    try:
        yield watched
    finally:
        _current.reset(token)


class _CurrentStatus:
    """A proxy for the `Status` of the calling thread's run."""

    def __getattr__(self, name: str) -> Any:
        return getattr(_current.get(), name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(_current.get(), name, value)


status = cast(Status, _CurrentStatus())
