"""Dataclasses that are quick to define.

`dataclass` compiles each method that it adds. For the few dozen classes of a run that takes 30 ms, a tenth of a small
run. These get only an `__init__`. They compare by identity, and it is mypy that keeps them frozen.
"""

from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

Class = TypeVar("Class")


@dataclass_transform(eq_default=False, frozen_default=True, field_specifiers=(field,))
def record(kind: type[Class]) -> type[Class]:
    return _with_init(kind, kw_only=False)


@dataclass_transform(eq_default=False, frozen_default=True, kw_only_default=True, field_specifiers=(field,))
def keyword_record(kind: type[Class]) -> type[Class]:
    """Makes a record whose fields are given by name."""
    return _with_init(kind, kw_only=True)


def _with_init(kind: type[Class], kw_only: bool) -> type[Class]:
    kind.__doc__ = kind.__doc__ or kind.__name__  # or dataclass would spell out the signature
    return dataclass(eq=False, repr=False, kw_only=kw_only)(kind)
