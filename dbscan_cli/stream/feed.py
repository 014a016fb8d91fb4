"""Reads a pipe on a background thread, and hands over the bytes that have arrived."""

import threading
from collections import deque
from collections.abc import Generator, Iterator
from time import monotonic
from typing import NamedTuple

_RUN_BYTES = 8 * 2**20
_QUIET_SECONDS = 0.1  # this long without input counts as a pause
_LONGEST_WAIT = 0.25  # seconds to collect input from a writer that never pauses


class Arrival(NamedTuple):
    blocks: deque[bytes]
    is_last: bool
    is_full: bool  # it reached its size before any pause

    def drained(self) -> Iterator[bytes]:
        """Yields the bytes in chunks of a few megabytes, releasing each one."""
        while self.blocks:
            run, size = [], 0
            while self.blocks and size < _RUN_BYTES:
                run.append(self.blocks.popleft())
                size += len(run[-1])
            yield b"".join(run)


class Feed:
    def __init__(self, blocks: Generator[bytes, None, None], size: int) -> None:
        """Starts reading, at most `size` bytes ahead of the caller."""
        self._size, self._waiting_bytes = size, 0
        self._waiting: deque[bytes] = deque()
        self._first_time = self._last_time = 0.0
        self._has_ended = self._is_closed = False
        self._error: Exception | None = None
        self._changed = threading.Condition()
        # A read from a pipe cannot be cancelled, so nothing may wait for this thread.
        threading.Thread(target=self._read, args=[blocks], daemon=True).start()

    def _read(self, blocks: Generator[bytes, None, None]) -> None:
        try:
            for block in blocks:
                with self._changed:
                    self._last_time = monotonic()
                    if not self._waiting:
                        self._first_time = self._last_time
                    self._waiting.append(block)
                    self._waiting_bytes += len(block)
                    self._changed.notify_all()
                    self._changed.wait_for(lambda: self._waiting_bytes < self._size or self._is_closed)
                    if self._is_closed:
                        break
            blocks.close()
        except Exception as error:
            self._error = error
        with self._changed:
            self._has_ended = True
            self._changed.notify_all()

    def resize(self, size: int) -> None:
        with self._changed:
            self._size = size
            self._changed.notify_all()

    def take(self) -> Arrival:
        """Waits for some bytes or the end, and then briefly for more."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._has_ended)
            while self._waiting_bytes < self._size and not self._has_ended:
                left = min(self._last_time + _QUIET_SECONDS, self._first_time + _LONGEST_WAIT) - monotonic()
                if left <= 0:
                    break
                self._changed.wait(left)
            if self._error is not None:
                raise self._error
            arrival = Arrival(self._waiting, self._has_ended, self._waiting_bytes >= self._size)
            self._waiting, self._waiting_bytes = deque(), 0
            self._changed.notify_all()
            return arrival

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
