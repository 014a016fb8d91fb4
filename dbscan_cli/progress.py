"""What the program is doing right now. Any layer writes it; the terminal's progress bar reads it."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass
class Status:
    stage: str = ""
    fraction: float | None = None
    on_compile: Callable[[], None] = lambda: None

    def begin(self, stage: str) -> None:
        self.stage, self.fraction = stage, None


status = Status()
