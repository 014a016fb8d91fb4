"""The options that every run takes."""

from enum import StrEnum

from dbscan_cli.options.flags import READING, RUNNING, OptionGroup, count_flag, flag
from dbscan_cli.records import keyword_record


class OnInvalid(StrEnum):
    ERROR = "error"
    SKIP = "skip"


@keyword_record
class RunOptions(OptionGroup):
    on_invalid: OnInvalid = flag(
        READING,
        "--on-invalid",
        metavar="WHAT",
        help="error (default), or skip: keep bad rows unlabelled.",
        default=OnInvalid.ERROR,
    )
    threads: int | None = count_flag(
        RUNNING, "--threads", "-j", most=1024, help="Default: all the cores that are allowed."
    )
    seed: int = count_flag(
        RUNNING, "--seed", least=0, most=2**64, help="For K-Means and sampled scores. Default 0.", default=0
    )

    @property
    def skips_invalid(self) -> bool:
        return self.on_invalid is OnInvalid.SKIP
