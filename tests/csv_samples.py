"""A small clean table for the tests to vary, and a reader that needs no command."""

import io

from dbscan_cli.diagnostics import collecting_warnings, skipping_invalid
from dbscan_cli.io.files.sources import Opened
from dbscan_cli.io.formats import CSV
from dbscan_cli.io.formats.csv.load import load_csv
from dbscan_cli.io.formats.csv.table import CsvTable
from dbscan_cli.io.table import ReadOptions

CLEAN = "name,x,y\na,1.5,2\nb,1.75,2\nc,9.5,9\n"
OPTIONS = "--eps 0.3 -m 2"
SEMICOLONS = CLEAN.replace(",", ";")


def read(content, skip_invalid=False, **options):
    """Returns the table, with its warnings as text in `warnings`."""
    content = content.encode() if isinstance(content, str) else content
    options = ReadOptions(likely_names=frozenset("xyz"), **options)
    with skipping_invalid(skip_invalid), collecting_warnings() as warnings:
        table = CsvTable([load_csv("in", Opened(CSV, b"", io.BytesIO(content)), options)], options)
    table.warnings = list(map(str, warnings))
    return table
