"""--max-noise."""

from dbscan_cli.errors import TooMuchNoise, counted
from dbscan_cli.points.units import parse_noise_limit, rows_allowed
from dbscan_cli.results.report import ClusterReport


def exceeds(max_noise: str | None, found: int, rows: int) -> bool:
    return max_noise is not None and found > rows_allowed(parse_noise_limit(max_noise), rows)


def noise_error(max_noise: str | None, report: ClusterReport) -> TooMuchNoise | None:
    """Returns the error for a run that is past the limit. One with no rows is too: a stopped feed must not pass."""
    rows, found = report["rows"] - report["excluded"], report["noise"] + report["skipped"]
    if max_noise is not None and not rows:
        return TooMuchNoise("The table has no rows, so --max-noise cannot be met.")
    if not exceeds(max_noise, found, rows):
        return None
    roles = "noise or skipped" if report["skipped"] else "noise"
    return TooMuchNoise(
        f"{found:,} of {counted(rows, 'row')} ({found / rows:.2%}) are {roles}, more than --max-noise {max_noise}."
    )


def check_noise(max_noise: str | None, report: ClusterReport) -> None:
    if error := noise_error(max_noise, report):
        raise error
