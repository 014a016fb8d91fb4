"""Telling a file's format from its content."""

import gzip
import io
import json
import pickle
import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from dbscan_cli.io.files.sources import Source
from dbscan_cli.io.formats import GEOJSON, JSON_LINES
from dbscan_cli.io.formats.unsupported import refuse_unsupported
from dbscan_cli.io.read import read_table
from dbscan_cli.io.table import ReadOptions

FEATURE = {"type": "Feature", "properties": {"n": 1}, "geometry": {"type": "Point", "coordinates": [8, 50]}}
FRAME = pd.DataFrame({"x": [1.0, 2.0]})
PLY = b"ply\nformat ascii 1.0\nelement vertex 2\nproperty float x\nproperty float y\nend_header\n1 2\n1 2\n"


def saved(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


UNSUPPORTED = {
    "PLY": PLY,
    "PCD": b"# .PCD v0.7 - Point Cloud Data file format\nVERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\n",
    "FCS": b"FCS3.1         256    1024\0\0",
    "ARFF": b"% Iris\n%\n\n@RELATION iris\n\n@ATTRIBUTE x REAL\n@DATA\n1\n",
    "pickle": pickle.dumps(FRAME),
    "Stata": saved(FRAME.to_stata),
    "ORC": saved(FRAME.to_orc),
    "HDF5": b"\x89HDF\r\n\x1a\n\0\0",
    "R data": gzip.compress(b"X\n\0\0\0\x03\0\x04"),
    "KML": b'<?xml version="1.0"?>\n<!-- walk -->\n<kml xmlns="">\n',
    "XML": b'\xef\xbb\xbf<?xml version="1.0"?>\n<rows>\n',
    "HTML": b"\n<!DOCTYPE html>\n<html>\n",
    "PDF": b"%PDF-1.7\n%\xe2\xe3\n",
    "image": b"\x89PNG\r\n\x1a\n\0\0",
    "JSON Lines with comments": b'# exported\n// by hand\n{"x":1,"y":2}\n{"x":1,"y":2}\n',
}


@pytest.mark.parametrize("name", UNSUPPORTED)
def test_an_unsupported_format_is_named(shell, name):
    shell.fails("cluster --eps 1", UNSUPPORTED[name], 1, name)


def test_plain_sqlite_is_not_a_geopackage(shell):
    with closing(sqlite3.connect(shell / "in.db")) as database:
        FRAME.to_sql("points", database)
    shell.fails("cluster in.db --eps 1", "", 1, "SQLite database", "sqlite3 -csv")


def test_a_text_header_can_still_be_skipped(shell):
    assert shell("cluster --eps 1 -m 2 --skip-rows 6", PLY).out.count(b"core") == 2


@pytest.mark.parametrize("delimiter", ",;\t ")
def test_no_csv_header_is_taken_for_a_signature(delimiter):
    names = "ply ORC ORCID CDF FCS3.0 Obj GIF89a RIFF II MM X RDX2 VERSION FIELDS SIMPLE %PDF @relation <html> # q"
    for name in names.split():
        refuse_unsupported("in", f"{name},y\n1,2\n3,4\n".replace(",", delimiter).encode())
        refuse_unsupported("in", f"{name}\n1\n3\n".encode())


@pytest.mark.parametrize("indent", [None, 2])
def test_one_feature_is_geojson(shell, indent):
    shell.write("one.json", json.dumps(FEATURE, indent=indent) + "\n\n")
    assert read_table([Source(shell / "one.json")], ReadOptions()).format is GEOJSON
    (row,) = shell("cluster one.json --eps 1km -m 1").rows
    assert (row["n"], row["geometry"], row["cluster"]) == ("1", "POINT (8 50)", "0")


def test_a_feature_on_each_line_is_json_lines(shell):
    shell.write("two.json", (json.dumps(FEATURE) + "\n") * 2)
    assert read_table([Source(shell / "two.json")], ReadOptions()).format is JSON_LINES
