"""The options of `kdist`."""

from dataclasses import dataclass

from dbscan_cli.engine.methods.base import DEFAULT_MIN_SAMPLES
from dbscan_cli.errors import UsageError
from dbscan_cli.options.flags import METHOD, OUTPUT, OptionGroup, count_flag, flag
from dbscan_cli.options.method import min_samples_flag
from dbscan_cli.points.units import Quantity, parse_eps


@dataclass(frozen=True, kw_only=True)
class KdistOptions(OptionGroup):
    min_samples: int | None = min_samples_flag()
    k: int | None = count_flag(METHOD, "-k", least=0, help="Other neighbours: -k 4 is -m 5.")
    eps: str | None = flag(
        METHOD,
        "--eps",
        "-e",
        metavar="DIST",
        help="Also count the neighbours within this distance, and suggest min-samples.",
    )
    label_column: str = flag(OUTPUT, "--label-column", metavar="NAME", help="In place of 'kdist'.", default="kdist")

    def check(self) -> None:
        if self.k is not None and self.min_samples is not None:
            raise UsageError("Give either -k or --min-samples: -k 4 is the same as -m 5.")
        self.given_eps()

    def given_eps(self) -> Quantity | None:
        return None if self.eps is None else parse_eps(self.eps)

    def chosen_min_samples(self) -> int:
        if self.k is not None:
            return self.k + 1
        return self.min_samples or DEFAULT_MIN_SAMPLES
