"""Converts keyword arguments to the command's options, and the flags in its messages back to keywords."""

import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import Field, fields
from datetime import timedelta
from enum import EnumType
from numbers import Integral
from typing import Any, get_args

from dbscan_cli.diagnostics import collecting_warnings
from dbscan_cli.errors import Failure, either, user_hyphen
from dbscan_cli.options.flags import flag_of
from dbscan_cli.options.method import MethodOptions, TuningOptions
from dbscan_cli.options.points import PointOptions
from dbscan_cli.options.results import ResultOptions
from dbscan_cli.options.run import RunOptions
from dbscan_cli.points.scaling import Scale
from dbscan_cli.progress import Status, reporting
from dbscan_cli.results.added import ADDED_COLUMNS
from dbscan_cli.results.labelled import Role

CLUSTER_GROUPS = MethodOptions, TuningOptions, PointOptions, ResultOptions, RunOptions
_OPTIONS = {flag: option for group in CLUSTER_GROUPS for option in fields(group) for flag in flag_of(option).names}
_OTHER_KEYWORDS = {"--track": "track", "--show": "show", "--labels": "labels", "--plot": "plot()"}
# The choices of the options whose type is not an enum.
_CHOICES: dict[str, Iterable[str]] = {
    "scale": Scale,
    "only": Role,
    "add": ADDED_COLUMNS,
    "time_format": ("day-first", "month-first", "year-first", "%s"),
}
_WORD = r"[a-z%][a-z-]*"
_FLAG_AND_WORDS = re.compile(rf"(?<![\w-])(?P<flag>--?{_WORD})(?P<words>( {_WORD}((, | or ){_WORD})*)?)")
_HYPHEN_PLACEHOLDER = "\ufdd0"  # a Unicode noncharacter, which `printable` escapes in users' text


def option_groups(keywords: Mapping[str, Any], *groups: Any) -> Iterator[Any]:
    """Yields each option group, built from its keywords. A value of None selects the default."""
    known = sorted(option.name for group in groups for option in fields(group))
    if unknown := sorted(keywords.keys() - known):
        raise TypeError(f"Unexpected keyword {unknown[0]!r}. The keywords are {', '.join(known)}.")
    for group in groups:
        given = [option for option in fields(group) if keywords.get(option.name) is not None]
        yield group(**{option.name: _parsed(option, keywords[option.name]) for option in given})


def _value_type(option: Field[Any]) -> Any:
    return (get_args(option.type) or (option.type,))[0]


def _parsed(option: Field[Any], value: Any) -> Any:
    """Converts a keyword's value to what the command-line parser would return."""
    kind = _value_type(option)
    if flag_of(option).limits:
        if not isinstance(value, Integral) or isinstance(value, bool):
            raise ValueError(f"{option.name} must be a whole number, not {value!r}.")
        return int(value)
    if kind is bool:
        return bool(value)
    if isinstance(kind, EnumType):
        if str(value).lower() not in list(kind):
            raise ValueError(f"{option.name} must be {either(map(str, kind))}, not {value!r}.")
        return kind(str(value).lower())
    if option.name == "crs" and hasattr(value, "to_wkt"):  # a pyproj or rasterio CRS
        return value.to_wkt()
    if isinstance(value, Mapping) and option.name == "aggregate":
        value = [f"{name}:{function}" for name, functions in value.items() for function in _as_list(functions)]
    if isinstance(value, Mapping):
        value = [f"{name}={entry}" for name, entry in value.items()]
    if kind == list[str]:
        return [_text(entry) for entry in _as_list(value)]
    if isinstance(value, Iterable) and not isinstance(value, str):
        raise ValueError(f"{option.name} takes one value, not {value!r}.")
    return _text(value)


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _text(value: Any) -> str:
    return f"{value / timedelta(milliseconds=1)}ms" if isinstance(value, timedelta) else str(value)


def in_keywords(message: str) -> str:
    """Translates the flags in a message: `-m` to `min_samples`, and `--scale log` to `scale="log"`."""

    def translate(match: re.Match[str]) -> str:
        if (option := _OPTIONS.get(match["flag"])) is None:
            return _OTHER_KEYWORDS.get(match["flag"], match["flag"]) + match["words"]
        kind, words = _value_type(option), re.split(r"(, | or )", match["words"].strip())
        choices = set(kind if isinstance(kind, EnumType) else _CHOICES.get(option.name, ()))
        if words[0] not in choices:
            return option.name + match["words"]
        return option.name + "=" + "".join(f'"{word}"' if word in choices else word for word in words)

    return _FLAG_AND_WORDS.sub(translate, message).replace(_HYPHEN_PLACEHOLDER, "-")


@contextmanager
def python_messages() -> Iterator[list[str]]:
    """Turns the block's failures into ValueErrors and its warnings into Python warnings, with keywords for flags.

    The list that it yields holds the warnings once the block has ended.
    """
    messages: list[str] = []
    token = user_hyphen.set(_HYPHEN_PLACEHOLDER)
    try:
        with collecting_warnings() as notices, reporting(Status()):
            yield messages
        messages += [in_keywords(str(notice)) for notice in notices]
    except Failure as failure:
        raise ValueError(in_keywords(str(failure))) from None
    finally:
        user_hyphen.reset(token)
    for message in messages:
        warnings.warn(message, stacklevel=4)
