"""--max-noise."""

from dbscan_cli.errors import TooMuchNoise, counted
from dbscan_cli.points.units import parse_noise_limit, rows_allowed
from dbscan_cli.results.report import ClusterReport


def exceeds(max_noise: str | None, found: int, rows: int) -> bool:
    return max_noise is not None and found > rows_allowed(parse_noise_limit(max_noise), rows)


def check_noise(max_noise: str | None, report: ClusterReport) -> None:
    """Raises TooMuchNoise past the limit, and for no rows at all: a feed that has stopped must not pass."""
    rows, found = report["rows"], report["noise"] + report["skipped"]
    if max_noise is not None and not rows:
        raise TooMuchNoise("The table has no rows, so --max-noise cannot be met.")
    if exceeds(max_noise, found, rows):
        roles = "noise or skipped" if report["skipped"] else "noise"
        raise TooMuchNoise(
            f"{found:,} of {counted(rows, 'row')} ({found / rows:.2%}) are {roles}, more than --max-noise {max_noise}."
        )
