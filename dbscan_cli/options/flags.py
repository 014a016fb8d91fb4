"""Declares options: each is a dataclass field whose metadata holds its flags and its help text."""

from collections.abc import Sequence
from dataclasses import Field, dataclass, field, fields
from typing import Any, ClassVar, NamedTuple, dataclass_transform

from dbscan_cli.errors import UsageError, quoted
from dbscan_cli.io.table import MOST_ROWS

# The sections of --help, in order. `cli/declare.py` moves the common options ahead of them all.
METHOD, COLUMNS, OUTPUT, GROUPS = "Method", "Columns and distance", "Output", "Weights, groups and time"
HIERARCHY, KMEANS, READING, RUNNING = "HDBSCAN", "K-Means", "Reading", "Running"
SECTIONS = (COLUMNS, GROUPS, OUTPUT, READING, METHOD, HIERARCHY, KMEANS, RUNNING)


class Flag(NamedTuple):
    section: str
    names: tuple[str, ...]  # none for a positional argument
    metavar: str | None
    help: str  # states the default and the choices itself, which is shorter than typer's way
    limits: range | None = None
    only_once: bool = False


def flag(section: str, *names: str, metavar: str | None = None, help: str, default: Any = None) -> Any:
    return field(default=default, metadata={"flag": Flag(section, names, metavar, help)})


def count_flag(section: str, *names: str, help: str, least: int = 1, most: int = MOST_ROWS, default: Any = None) -> Any:
    """Declares a whole number within limits."""
    return field(default=default, metadata={"flag": Flag(section, names, "N", help, range(least, most + 1))})


def column_flag(section: str, *names: str, help: str) -> Any:
    """Declares one column's name. To give it twice is an error, since one of the two would be dropped."""
    return field(default=None, metadata={"flag": Flag(section, names, "COL", help, only_once=True)})


def flag_of(option: Field[Any]) -> Flag:
    return option.metadata["flag"]


@dataclass_transform(kw_only_default=True, frozen_default=True)
class OptionGroup:
    """Each subclass is a dataclass. It gets only an `__init__`, as each other method would slow every start."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    def __init_subclass__(cls) -> None:
        dataclass(kw_only=True, eq=False, repr=False)(cls)

    def __post_init__(self) -> None:
        for option in fields(self):
            declared, value = flag_of(option), getattr(self, option.name)
            if declared.limits and value is not None and value not in declared.limits:
                least, most = declared.limits[0], declared.limits[-1]
                raise UsageError(f"{declared.names[0]} must be from {least} to {most:,}, not {value}.")
        self.check()

    def check(self) -> None:
        """Raises a UsageError if the options contradict each other."""


def as_arguments(group: OptionGroup) -> list[str]:
    """Returns the command-line arguments that give the group's options their values."""
    arguments: list[str] = []
    for option in fields(group):
        names, value = flag_of(option).names, getattr(group, option.name)
        if value == option.default:
            continue
        if isinstance(value, bool):
            arguments.append(names[0].split("/")[0 if value else 1])  # as in --header/--no-header
            continue
        for entry in value if isinstance(value, list) else [value]:
            arguments += [*names[:1], str(entry)]
    return arguments


def entries(values: Sequence[str] | None) -> list[str]:
    """Returns the distinct entries of a list option, which may be repeated and may hold several in each value."""
    return list(dict.fromkeys(part.strip() for value in values or [] for part in value.split(",")))


def choices(allowed: Sequence[str], values: Sequence[str] | None, name: str) -> list[str]:
    """Returns the entries of a list option in lower case. All must be allowed."""
    for entry in entries(values):
        if entry.lower() not in allowed:
            raise UsageError(f"{name} takes {', '.join(allowed)}, not {quoted(entry)}.")
    return list(dict.fromkeys(entry.lower() for entry in entries(values)))
