"""Between Python's keywords and the command's options: values one way, messages the other."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import Field, fields
from datetime import timedelta
from enum import Enum
from numbers import Integral
from typing import Any, get_args

from dbscan_cli.errors import Failure, either
from dbscan_cli.options.flags import OptionGroup, flag_of

_SHORT_FLAGS = {"-c": "columns", "-m": "min_samples"}
_TAKE_A_WORD = (
    "method",
    "metric",
    "scale",
    "border",
    "selection",
    "on_invalid",
    "add",
    "only",
    "time_format",
    "outline",
)
_WORD = r"(?!(?:is|does|and|or|needs|takes|must|applies|to|in|if|for)\b)[a-z][a-z-]*"
# Quoted text is the user's own, and stays.
_FLAG = re.compile(
    rf"(?<!\w)'[^']*'|(?<![\w-])(?P<flag>--[a-z][a-z-]*|-[cm]\b)(?P<words> {_WORD}(?:(?:, | or ){_WORD})*)?"
)
_COMMANDS = {
    "; `dbscan kdist` suggests one": ", or leave eps out",
    "; see `dbscan kdist`": "",
    " Check them with --plot, or raise -m.": " Check them, or raise -m.",
    " Check the suggested one with --plot.": "",
    "give `cluster` an --eps": "pass --eps",
}


def option_group(group: type[OptionGroup], keywords: Mapping[str, Any]) -> Any:
    """Returns the group with those of the keywords that are its own."""
    given = [option for option in fields(group) if option.name in keywords]
    return group(**{option.name: _parsed(option, keywords[option.name]) for option in given})


def _parsed(option: Field[Any], value: Any) -> Any:
    """Returns a keyword's value as the command line would have given it."""
    kind = (get_args(option.type) or (option.type,))[0]
    if flag_of(option).limits:
        if not isinstance(value, Integral) or isinstance(value, bool):
            raise ValueError(f"{option.name} must be a whole number, not {value!r}.")
        return int(value)
    if kind is bool:
        return bool(value)
    if isinstance(kind, type) and issubclass(kind, Enum):
        if str(value).lower() not in list(kind):
            raise ValueError(f"{option.name} must be {either(map(str, kind))}, not {value!r}.")
        return kind(str(value).lower())
    if isinstance(value, Mapping) and option.name == "aggregate":
        value = [f"{name}:{function}" for name, functions in value.items() for function in _several(functions)]
    if isinstance(value, Mapping):
        value = [f"{name}={entry}" for name, entry in value.items()]
    is_several = isinstance(value, Iterable) and not isinstance(value, str)
    if kind == list[str]:
        return [_text(entry) for entry in value] if is_several else [_text(value)]
    if is_several:
        raise ValueError(f"{option.name} takes one value, not {value!r}.")
    return _text(value)


def _several(names: Any) -> Iterable[Any]:
    return names if isinstance(names, list | tuple) else [names]


def _text(value: Any) -> str:
    return f"{value / timedelta(milliseconds=1)}ms" if isinstance(value, timedelta) else str(value)


def in_keywords(message: str) -> str:
    """Returns one of the command's messages with keywords in place of its flags."""

    def respelled(match: re.Match[str]) -> str:
        if not match["flag"]:
            return match[0]
        keyword = _SHORT_FLAGS.get(match["flag"], match["flag"].lstrip("-").replace("-", "_"))
        if match["words"] and keyword in _TAKE_A_WORD:
            return keyword + "=" + re.sub(r"\b(?!or\b)[a-z][a-z-]*", r'"\g<0>"', match["words"].strip())
        return keyword + (match["words"] or "")

    for command, words in _COMMANDS.items():
        message = message.replace(command, words)
    return _FLAG.sub(respelled, message)


@contextmanager
def naming_keywords() -> Iterator[None]:
    """Turns the command's failures into ValueErrors."""
    try:
        yield
    except Failure as failure:
        raise ValueError(in_keywords(str(failure))) from None
