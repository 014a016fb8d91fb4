"""Exact, fast density clustering: the `dbscan` command, and the same from Python."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dbscan_cli.api.estimators import DBSCAN, HDBSCAN
    from dbscan_cli.api.functions import cluster, compare, kdist, load
    from dbscan_cli.api.results import ClusterResult, ComparedRuns, EpsSuggestion, SavedModel

__version__ = "0.4.0"
__all__ = [
    "DBSCAN",
    "HDBSCAN",
    "ClusterResult",
    "ComparedRuns",
    "EpsSuggestion",
    "SavedModel",
    "cluster",
    "compare",
    "kdist",
    "load",
]

# Loaded on first use, to keep the command's start-up fast.
_MODULES = {
    **dict.fromkeys(["DBSCAN", "HDBSCAN"], "api.estimators"),
    **dict.fromkeys(["cluster", "compare", "kdist", "load"], "api.functions"),
    **dict.fromkeys(["ClusterResult", "ComparedRuns", "EpsSuggestion", "SavedModel"], "api.results"),
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
