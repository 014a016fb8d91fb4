"""Runs a kernel as plain Python, with the meaning that its compiled form has, but checking every index."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dbscan_cli.native.lanes import CheckedArray


def interpret(function: Callable[..., None], tasks: int, args: tuple[Any, ...]) -> None:
    """Runs the tasks in turn. Raises IndexError where the compiled kernel would touch memory that is not its own."""
    checked = _checked(args)
    with np.errstate(all="ignore"):  # lanes past the end of a leaf hold anything
        for task in range(tasks):
            function(task, *checked)


def _checked(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return CheckedArray(value)
    if isinstance(value, tuple):
        fields = [_checked(field) for field in value]
        return tuple(fields) if type(value) is tuple else type(value)(*fields)
    return float(value) if isinstance(value, float) else int(value)
