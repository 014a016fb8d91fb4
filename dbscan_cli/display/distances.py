"""One spelling for all the distances of a chart."""

from typing import NamedTuple

from dbscan_cli.results.report import Report


class DistanceUnit(NamedTuple):
    suffix: str = ""  # as --eps takes it
    size: float = 1  # in the report's unit

    @staticmethod
    def of(report: Report, typical: float) -> "DistanceUnit":
        """Returns the unit that suits distances near a typical one."""
        if report["eps_unit"] == "m" and typical >= 1000:
            return DistanceUnit("km", 1000)
        return DistanceUnit(report["eps_unit"] or "")

    def spell(self, distance: float) -> str:
        return short_number(distance / self.size, 3) + self.suffix

    def axis_name(self, name: str) -> str:
        return f"{name} ({self.suffix})" if self.suffix else name


def short_number(value: float, digits: int) -> str:
    """Returns a number with so many digits, and with no exponent unless it would be long."""
    if 10 ** (digits - 1) <= abs(value) < 1e7:
        return f"{value:,.0f}"
    return f"{value:.{digits}g}"
