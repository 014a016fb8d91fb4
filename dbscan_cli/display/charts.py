"""Describes a chart independently of the library that draws it, so that pictures and pages show the same thing."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from dbscan_cli.display.scene import COLOURS
from dbscan_cli.display.summary import TIME_UNITS
from dbscan_cli.engine.arrays import Numbers
from dbscan_cli.results.report import Report

BLUE, ORANGE, GREEN, RED = COLOURS[:4]
GREY = "#7b828c"


class ChartAxis(NamedTuple):
    name: str
    limits: tuple[float, float] | None = None
    is_log: bool = False
    has_ticks: bool = True
    is_count: bool = False


class Series(NamedTuple):
    """A line, or a filled polygon. NaN separates its pieces."""

    x: Numbers
    y: Numbers
    colour: str = BLUE
    style: Literal["line", "dots", "area"] = "line"


class Rule(NamedTuple):
    """A reference line at a value of one axis, or a band if it has an `end`."""

    axis: Literal["x", "y"]
    at: float
    name: str = ""
    colour: str = RED
    end: float | None = None


class Label(NamedTuple):
    x: float
    y: float
    text: str
    colour: str


class Region(NamedTuple):
    """The part of a chart, from `top` down, in which a click selects a cluster."""

    left: float
    right: float
    top: float
    number: int


@dataclass(frozen=True, eq=False)
class Chart:
    title: str
    x: ChartAxis
    y: ChartAxis
    series: list[Series]
    rules: list[Rule] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    regions: list[Region] = field(default_factory=list)
    note: str = ""  # how to read and use it on a page


class DistanceUnit(NamedTuple):
    suffix: str = ""  # as --eps takes it
    size: float = 1  # in the report's unit

    @staticmethod
    def of(report: Report, typical: float) -> "DistanceUnit":
        """Returns the unit that suits distances near a typical one."""
        if report["eps_unit"] == "m" and typical >= 1000:
            return DistanceUnit("km", 1000)
        for suffix, size in TIME_UNITS:
            if report["eps_unit"] == "s" and typical >= 2 * size:
                return DistanceUnit(suffix, size)
        return DistanceUnit(report["eps_unit"] or "")

    def format(self, distance: float) -> str:
        return short_number(distance / self.size, 3) + self.suffix

    def axis_name(self, name: str) -> str:
        return f"{name} ({self.suffix})" if self.suffix else name


def short_number(value: float, digits: int) -> str:
    """Returns a number with so many digits, and with no exponent unless it would be long."""
    if 10 ** (digits - 1) <= abs(value) < 1e7:
        return f"{value:,.0f}"
    return f"{value:.{digits}g}"
