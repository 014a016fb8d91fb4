"""The options that every run takes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from enum import StrEnum

from dbscan_cli.diagnostics import skipping_invalid
from dbscan_cli.options.flags import READING, RUNNING, OptionGroup, count_flag, flag
from dbscan_cli.threads import limit


class OnInvalid(StrEnum):
    ERROR = "error"
    SKIP = "skip"
    FILL = "fill"


class RunOptions(OptionGroup):
    on_invalid: OnInvalid | None = flag(
        READING,
        "--on-invalid",
        metavar="WHAT",
        help="error; skip: keep bad rows unlabelled; fill: also give missing features their median. "
        "Default error, but without -c and --eps, missing features are filled.",
    )
    threads: int | None = count_flag(
        RUNNING, "--threads", "-j", most=1024, help="Default: all the cores that are allowed."
    )
    seed: int = count_flag(
        RUNNING, "--seed", least=0, most=2**64, help="For manifold, K-Means and sampled scores. Default 0.", default=0
    )

    def with_saved_fill(self, fills: bool) -> "RunOptions":
        """Returns the options with a model's --on-invalid fill, if it has that and they give no other rule."""
        return replace(self, on_invalid=OnInvalid.FILL) if fills and self.on_invalid is None else self

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Applies the thread limit and the rule for invalid rows to the block."""
        fills = self.on_invalid is OnInvalid.FILL
        with limit(self.threads), skipping_invalid(fills or self.on_invalid is OnInvalid.SKIP, fills):
            yield
