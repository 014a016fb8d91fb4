"""Recognises formats that we do not read by their first bytes, and says how to convert them.

A signature must never match a CSV header, so each includes a control byte or more than one word of its format.
"""

import re

from dbscan_cli.errors import DataError
from dbscan_cli.io.formats import XML_PROLOG

_PANDAS = "Load it with {}, and save it with pandas' to_parquet"
_PDAL = "Convert it with: pdal translate INPUT points.laz"
_COMMENTS = rb"(?:\s*+(?:#|//|%)[^\n]*+\n)"
_PLAIN_TABLE = rb'[\w" -]*(?:[,;\t][^\0-\x08]*)?'  # matches no signature, which saves compiling them

# The signature, what the file is, and what to do. The first match wins.
_SIGNATURES = (
    (rb"ply\r?\nformat ", "a PLY point cloud", _PDAL),
    (_COMMENTS + rb"*+(?:VERSION [\d.]+\s+)?FIELDS [^\n]*\nSIZE ", "a PCD point cloud", _PDAL),
    (rb"ASTM-E57\x01\0", "an E57 point cloud", _PDAL),
    (rb"FCS\d\.\d {4}[ \d]{8}", "flow cytometry data (FCS)", _PANDAS.format("fcsparser")),
    (_COMMENTS + rb"*+\s*(?i:@relation\s.*\n\s*@attribute\s)", "an ARFF file", _PANDAS.format("scipy.io.arff")),
    (rb"MATLAB \d\.\d MAT-file", "a MATLAB file", "Save the table from MATLAB with writetable"),
    (rb"\x89HDF\r\n", "an HDF5 or NetCDF-4 file", _PANDAS.format("h5py or xarray")),
    (rb"CDF[\x01\x02\x05]", "a NetCDF file", _PANDAS.format("xarray")),
    (rb"SIMPLE  = {20}T", "a FITS file", _PANDAS.format("astropy.table")),
    (rb"\x80[\x02-\x05]", "a Python pickle", _PANDAS.format("pandas.read_pickle, if you trust it")),
    (rb"RD[ABX][23]\n[ABX]\n|X\n\0\0\0[\x02\x03]", "an R data file", "Save the table from R with write.csv"),
    (rb"\$FL[23]@\(#\)", "an SPSS file", _PANDAS.format("pandas.read_spss")),
    (rb"<stata_dta>|[qrs][\x01\x02]\x01\0", "a Stata file", _PANDAS.format("pandas.read_stata")),
    (rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB", "a SAS file", _PANDAS.format("pandas.read_sas")),
    (rb"Obj\x01", "an Avro file", "Load it with polars.read_avro, and save it with write_parquet"),
    (rb"ORC.{0,15}[\0-\x08]", "an ORC file", _PANDAS.format("pandas.read_orc")),
    (rb"SQLite format 3\0.{52}(?!GP)", "an SQLite database", "Pipe a table in from: sqlite3 -csv -header INPUT QUERY"),
    (rb".{8}DUCK.\0\0\0", "a DuckDB database", "Pipe a table in from: duckdb -csv INPUT QUERY"),
    (XML_PROLOG + rb"<kml[\s>]", "a KML file", "Convert it with: ogr2ogr points.gpkg INPUT"),
    (
        XML_PROLOG + rb"(?i:<!doctype html|<html[^<>,]*>\s*<)",
        "an HTML page",
        "If it is a failed download, fetch it again",
    ),
    (rb"\s*<\?xml\s[^>]*>", "an XML file", _PANDAS.format("pandas.read_xml")),
    (rb"%PDF-\d\.\d\s", "a PDF document", "Export its table as CSV"),
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a.{0,8}\0|RIFF.{4}WEBP", "an image", "Save its pixels or features as a table"),
    (rb"II[*+]\0|MM\0[*+]", "a TIFF image", "Convert a raster with: gdal_translate -of XYZ INPUT points.xyz"),
    (rb"\xfd7zXZ", "compressed with xz", "Pipe it in through xzcat"),
    (rb"\x04\x22\x4d\x18", "compressed with LZ4", "Pipe it in through lz4cat"),
    (rb"7z\xbc\xaf|Rar!\x1a\x07|.{257}ustar(?:\0|  \0)", "an archive (7z, RAR or tar)", "Unpack it"),
    (rb'\s*\[\s*\{\s*"', "a JSON array", "Pipe it in as JSON Lines, through jq -c '.[]'"),
    (_COMMENTS + rb'++\s*\{\s*"[^"\n]*"\s*:', "JSON Lines with comments", "Pipe it in through grep '^ *{'"),
)


def refuse_unsupported(name: str, head: bytes) -> None:
    """Fails if a file that starts with these bytes is in a known format that we do not read."""
    if re.fullmatch(_PLAIN_TABLE, head):
        return
    for signature, what, advice in _SIGNATURES:
        if re.match(signature, head.removeprefix(b"\xef\xbb\xbf"), re.DOTALL):
            raise DataError(f"{name} is {what}. {advice}.")
