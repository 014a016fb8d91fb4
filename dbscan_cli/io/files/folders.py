"""Lists the files in an input folder, and refuses Delta Lake, Iceberg and Hudi tables."""

import os
from collections import deque
from pathlib import Path

from dbscan_cli.errors import DataError, printable

MARKER = "_DBSCAN_CLI"  # lists the files of a run on Dask. Parquet readers ignore names that start with _
_EXPORTS = {
    "a Delta Lake": "COPY (FROM delta_scan('TABLE')) TO 'rows.parquet' in DuckDB",
    "an Iceberg": "COPY (FROM iceberg_scan('TABLE')) TO 'rows.parquet' in DuckDB",
    "a Hudi": "spark.read.format('hudi').load('TABLE').write.parquet('rows')",
}


def files_in(folder: Path) -> list[Path]:
    """Lists files recursively, sorted. A file that a symbolic link also reaches is listed once, by its own path."""
    refuse_table_format(folder)
    found: list[Path] = []
    seen: set[Path] = set()
    waiting = deque([folder])
    while waiting:
        path = waiting.popleft()
        real = _real(path)
        if real in seen:
            continue
        seen.add(real)
        if not path.is_dir():
            found.append(path)
            continue
        _refuse_if_marked(path)
        for child in sorted(path.iterdir()):
            if is_hidden(child.name, child.is_dir()):
                continue
            if not child.is_symlink():
                waiting.appendleft(child)
            elif not real.is_relative_to(_real(child)) and not _real(folder).is_relative_to(_real(child)):
                waiting.append(child)  # visit links last, and skip links to a parent folder
    return sorted(found)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # `resolve` fails on a link to itself


def is_hidden(name: str, is_folder: bool) -> bool:
    """Returns whether to skip an entry. Spark and others use such names for markers and unfinished files."""
    return name.startswith((".", "_")) and not ("=" in name and is_folder)


def refuse_table_format(folder: Path) -> None:
    """Fails for a Delta Lake, Iceberg or Hudi table, or one of its partitions."""
    _refuse_if_marked(folder)
    folder = _real(folder)
    while "=" in folder.name or folder.name == "data":
        folder = folder.parent
        _refuse_if_marked(folder)


def _refuse_if_marked(folder: Path) -> None:
    if (folder / "_delta_log").is_dir():
        kind = "a Delta Lake"
    elif any((folder / "metadata").glob("*.metadata.json*")):
        kind = "an Iceberg"
    elif any(folder.glob(".hoodie*")):
        kind = "a Hudi"
    else:
        return
    raise table_error(printable(str(folder)), kind)


def changed_error(name: str) -> DataError:
    return DataError(
        f"{name} changed during the run, so nothing was written. Run again once it is complete, or on a copy."
    )


def table_error(name: str, kind: str) -> DataError:
    return DataError(
        f"{name} holds {kind} table, whose files include deleted and outdated rows. "
        f"Export its current rows first, as with {_EXPORTS[kind]}."
    )
