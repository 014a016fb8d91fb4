"""ZIP archives: a workbook is one, and Shapefiles are often sent in one."""

import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryDirectory
from zipfile import BadZipFile, ZipFile

from dbscan_cli.errors import DataError, printable
from dbscan_cli.io.files.sidecars import sidecars_among
from dbscan_cli.io.formats import SHAPEFILE, WORKBOOK, FileFormat
from dbscan_cli.io.table import chosen_layer

_MAX_UNPACKED_GIB = 2
_WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_POINT_TYPES = (1, 11, 21, 8, 18, 28)  # a Shapefile's codes for points and multipoints: plain, with z, and with m


@contextmanager
def _opened(name: str, content: bytes) -> Iterator[ZipFile]:
    try:
        with ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED_GIB * 2**30:
                raise DataError(f"{name} unpacks to more than the limit of {_MAX_UNPACKED_GIB} GiB.")
            if any(member.flag_bits & 1 for member in archive.infolist()):
                raise DataError(f"{name} is protected by a password. Unpack it first.")
            yield archive
    except (BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError) as error:
        cause = printable(str(error))
        raise DataError(f"Cannot read {name}: the workbook or ZIP archive is cut off or damaged ({cause}).") from error


def _shapefiles(archive: ZipFile) -> dict[str, str]:
    """Returns the .shp members by their paths without the suffix. macOS adds its own files under __MACOSX."""
    members = (member for member in archive.namelist() if not member.startswith("__MACOSX"))
    return {member[:-4]: member for member in members if member.lower().endswith(".shp")}


def format_inside(name: str, content: bytes) -> FileFormat:
    """Returns whether an archive is a workbook or holds Shapefiles. Fails if it is neither."""
    with _opened(name, content) as archive:
        if _WORKBOOK_MEMBERS.intersection(member.replace("\\", "/").lower() for member in archive.namelist()):
            return WORKBOOK
        if _shapefiles(archive):
            return SHAPEFILE
    raise DataError(f"{name} is a ZIP archive, but not a workbook or a zipped Shapefile. Unpack it.")


@contextmanager
def unpacked_shapefile(name: str, content: bytes, layer: str | None) -> Iterator[Path]:
    """Yields the path of a temporary copy of one Shapefile. The archive's own names are never used as paths."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "layer.shp")
        with _opened(name, content) as archive:
            found = _shapefiles(archive)
            of_points = [stem for stem in found if archive.open(found[stem]).read(33)[32:] in bytes(_POINT_TYPES)]
            stem = chosen_layer(name, "Shapefile", layer, list(found), of_points)
            for member in (found[stem], *sidecars_among(found[stem], archive.namelist())):
                with archive.open(member) as packed, path.with_suffix(member[-4:].lower()).open("wb") as copy:
                    copyfileobj(packed, copy)
        yield path
