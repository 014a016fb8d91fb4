"""Reads a pipe on a background thread, and hands over the bytes that have arrived."""

import threading
from collections.abc import Iterator
from contextlib import suppress
from queue import Empty, Queue
from time import monotonic
from typing import NamedTuple

_BLOCKS_AHEAD = 16
_QUIET_SECONDS = 0.1  # this long without input counts as a pause
_LONGEST_WAIT = 0.25  # seconds to collect input from a writer that never pauses


class Arrival(NamedTuple):
    data: bytes
    is_last: bool


class Feed:
    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._queue: Queue[bytes | Exception | None] = Queue(_BLOCKS_AHEAD)  # None is the end
        # A read from a pipe cannot be cancelled, so nothing may wait for this thread.
        threading.Thread(target=self._read, args=[blocks], daemon=True).start()

    def _read(self, blocks: Iterator[bytes]) -> None:
        try:
            for block in blocks:
                self._queue.put(block)
            self._queue.put(None)
        except Exception as error:
            self._queue.put(error)

    def take(self, size: int) -> Arrival:
        """Waits for some bytes or the end, and then briefly for more, until it has `size` bytes."""
        block, blocks, deadline = self._queue.get(), [], monotonic() + _LONGEST_WAIT
        with suppress(Empty):
            while isinstance(block, bytes):
                blocks.append(block)
                if (size := size - len(block)) <= 0:
                    break
                block = self._queue.get(timeout=max(0, min(_QUIET_SECONDS, deadline - monotonic())))
        if isinstance(block, Exception):
            raise block
        return Arrival(b"".join(blocks), is_last=block is None)
