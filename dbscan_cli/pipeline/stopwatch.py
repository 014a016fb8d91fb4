"""Adds up the time that a run spends in each stage."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter


class Stopwatch:
    def __init__(self) -> None:
        self.seconds = {"read": 0.0, "cluster": 0.0, "write": 0.0}

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        """Counts the block's time, less what inner blocks count."""
        started = perf_counter() - sum(self.seconds.values())
        yield
        self.seconds[stage] += perf_counter() - sum(self.seconds.values()) - started
