"""Adapts option groups (dataclasses) to Typer, which expects one function parameter per option."""

from collections.abc import Callable
from dataclasses import Field, fields, is_dataclass
from functools import wraps
from inspect import Parameter, Signature, cleandoc, signature
from typing import Annotated, Any

import typer

from dbscan_cli import __version__
from dbscan_cli.errors import UsageError, listed
from dbscan_cli.options.flags import SECTIONS, Flag, flag_of

# The options that most runs need, with their line in -h. They also come first in --help.
_COMMON = {
    "--columns": "The columns to use: names, patterns or positions.",
    "--scale": "auto, none, standard, minmax, robust or log.",
    "--metric": "Such as cosine for embeddings, precomputed for pairs.",
    "--by": "Cluster each group separately.",
    "--method": "dbscan, hdbscan, manifold, kmeans and others.",
    "--eps": "How near neighbours are: 0.3, 0.5sd, 50m, 5min.",
    "--min-samples": "Neighbours that make a row core. Default 5.",
    "--noise": "Choose eps by the share of noise: 90%, 1%.",
    "--output": "A .csv, .parquet or other file.",
    "--cluster-table": "One row for each cluster.",
    "--plot": "A .png or .html file, or - for the terminal.",
    "--only": "Write only some rows, such as noise.",
}


def _show_version(asked: bool) -> None:
    if asked:
        print(f"dbscan {__version__}")
        raise typer.Exit


Version = Annotated[
    bool, typer.Option("--version", help="Show the version and exit.", callback=_show_version, is_eager=True)
]


def _is_common(flag: Flag) -> bool:
    return bool(flag.names) and flag.names[0] in _COMMON


def _place_in_help(option: Field[Any]) -> int:
    flag = flag_of(option)
    return list(_COMMON).index(flag.names[0]) if _is_common(flag) else len(_COMMON) + SECTIONS.index(flag.section)


def _as_parameter(option: Field[Any]) -> Parameter:
    flag = flag_of(option)
    if flag.names:
        declared = typer.Option(
            *flag.names,
            metavar=flag.metavar,
            help=flag.help,
            rich_help_panel=None if _is_common(flag) else flag.section,
            show_default=False,
            case_sensitive=False,
        )
    else:
        declared = typer.Argument(metavar=flag.metavar, help=flag.help, show_default=False)
    kind = list[str] | None if flag.only_once else option.type
    return Parameter(option.name, Parameter.KEYWORD_ONLY, default=option.default, annotation=Annotated[kind, declared])


def _as_value(option: Field[Any], parsed: Any) -> Any:
    flag = flag_of(option)
    if not flag.only_once:
        return parsed
    if len(set(parsed or [])) > 1:
        raise UsageError(f"{flag.names[0]} takes one column, but was given {listed(parsed)}.")
    return parsed[0] if parsed else None


def _short_help(function: Callable[..., None], options: list[Field[Any]]) -> Any:
    """Returns the type of the option -h, which shows the command's examples and its common options."""

    def show(asked: bool) -> None:
        if not asked:
            return
        name = function.__name__
        lines = [f"Usage: dbscan {name} [OPTIONS] {'MODEL ' * (name == 'predict')}[INPUT]...", ""]
        lines += [cleandoc(function.__doc__ or "").replace("\b\n", ""), ""]
        for flag in filter(_is_common, map(flag_of, options)):
            names = ", ".join([*(short for short in flag.names if len(short) == 2), flag.names[0]])
            lines.append(f"  {f'{names} {flag.metavar}':23}{_COMMON[flag.names[0]]}")
        print("\n".join([*lines, "", f"For all the options: dbscan {name} --help"]))
        raise typer.Exit

    return Annotated[bool, typer.Option("-h", help="Show the common options and exit.", callback=show, is_eager=True)]


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Wraps a function that takes option groups in one that takes each option as a parameter."""
    groups: dict[str, Any] = {}
    parameters: list[Parameter] = []
    options: list[Field[Any]] = []
    for name, parameter in signature(function).parameters.items():
        if is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            options += fields(parameter.annotation)
        else:
            parameters.append(parameter.replace(kind=Parameter.KEYWORD_ONLY))
    options.sort(key=_place_in_help)
    parameters += map(_as_parameter, options)
    parameters.append(Parameter("version", Parameter.KEYWORD_ONLY, default=False, annotation=Version))
    parameters.append(Parameter("h", Parameter.KEYWORD_ONLY, default=False, annotation=_short_help(function, options)))

    @wraps(function)
    def wrapper(version: bool, h: bool, **values: Any) -> None:
        arguments = {
            name: group(**{option.name: _as_value(option, values.pop(option.name)) for option in fields(group)})
            for name, group in groups.items()
        }
        function(**arguments, **values)

    wrapper.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper
