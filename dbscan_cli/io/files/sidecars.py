"""Finds the other files of a Shapefile, whose names may differ from its own in case."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

SIDECAR_SUFFIXES = (".shx", ".dbf", ".prj", ".cpg", ".qix", ".sbn", ".sbx", ".qpj")


def sidecars_among(shapefile: str, names: Iterable[str]) -> list[str]:
    """Returns the names of a Shapefile's other files, with those of exactly its stem last."""
    stem = shapefile[:-4]
    similar = [name for name in names if name[:-4].casefold() == stem.casefold()]
    of_others = {name[:-4] for name in similar if name[-4:].lower() == ".shp"} - {stem}
    found = [name for name in similar if name[-4:].lower() in SIDECAR_SUFFIXES and name[:-4] not in of_others]
    return sorted(found, key=lambda name: (name[:-4] == stem, name))


def sidecars_of(path: Path) -> list[Path]:
    """Returns a Shapefile's other files in its folder."""
    names = [path.stem + case for suffix in SIDECAR_SUFFIXES for case in (suffix, suffix.upper())]
    with suppress(OSError):  # a folder may be closed to listing
        names = os.listdir(path.parent)  # noqa: PTH208 (only the names are needed)
    return [file for file in map(path.with_name, sidecars_among(path.name, names)) if file.exists()]
