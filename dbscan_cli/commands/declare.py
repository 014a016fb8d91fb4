"""Lets a command take its options in groups: each is a dataclass whose fields are typer parameters."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

import typer

from dbscan_cli import __version__


def _show_version(asked: bool) -> None:
    if asked:
        print(f"dbscan {__version__}")
        raise typer.Exit


Version = Annotated[
    bool, typer.Option("--version", help="Show the version and exit.", callback=_show_version, is_eager=True)
]


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Spreads the groups out for typer, and gathers their values again for the function."""
    own = signature(function).parameters.values()
    groups: dict[str, Any] = {
        parameter.name: parameter.annotation for parameter in own if is_dataclass(parameter.annotation)
    }
    spread = []
    for parameter in own:
        if parameter.name in groups:
            members = fields(groups[parameter.name])
            spread += [Parameter(f.name, Parameter.KEYWORD_ONLY, default=f.default, annotation=f.type) for f in members]
        else:
            spread.append(parameter.replace(kind=Parameter.KEYWORD_ONLY))

    @wraps(function)
    def gathered(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        function(**values)

    gathered.__signature__ = Signature(spread)  # type: ignore[attr-defined]
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in spread}
    return gathered
