"""A sheet gives the same result as its CSV."""

import gzip
import io
import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pandas as pd
import pytest
import xlwt
from command import FIXTURES

PAIRS = "--eps 1 -m 2"
ROWS = [["name", "x", "y"], ["a", 0.5, 1], ["b", 0.75, 1], ["c", 9.5, 9]]


def workbook(change=None, **sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()  # its first sheet stays empty
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if change:
        change(book)
    book.save(file)
    return file.getvalue()


def xls():
    book, file = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("data")
    for row, cells in enumerate(ROWS):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    book.save(file)
    return file.getvalue()


def ods():
    file = io.BytesIO()
    pd.DataFrame(ROWS).to_excel(file, engine="odf", header=False, index=False)
    return file.getvalue()


@pytest.mark.parametrize("make", [lambda: workbook(data=ROWS), xls, ods, lambda: gzip.compress(workbook(data=ROWS))])
def test_each_kind_is_read_from_a_file_or_a_pipe_and_never_written_over(shell, make):
    content = make()
    expected = shell(f"cluster {PAIRS}", "name,x,y\na,0.5,1\nb,0.75,1\nc,9.5,9\n").out
    assert shell(f"cluster {shell.write('book', content)} {PAIRS}").out == expected
    assert shell(f"cluster {PAIRS}", content).out == expected
    shell.fails(f"cluster book {PAIRS} -o book --format csv", "", 2, "read-only")
    assert (shell / "book").read_bytes() == content
    shell.fails(f"cluster {PAIRS}", content[: len(content) // 2], 1, "Cannot read standard input")


def test_a_sheet_as_people_keep_it(shell):
    rows = [
        [],
        [None, "Survey, 2024"],
        [],
        [None, "id", "x", "y", "note", "ok"],
        [None, 123456789012345, 0.5, "1", 'two\nlines, "quoted"', True],
        [],
        [None, 1.23456789012345e18, " 0.75", 1, "#DIV/0!", False],
        [None, "007", 9.5, 9],
    ]

    def change(book):
        book["data"].merge_cells("B2:E2")
        book["old"].sheet_state = "hidden"

    text = 'id,x,y,note,ok\n123456789012345,0.5,1,"two\nlines, ""quoted""",TRUE\n'
    text += "1234567890123450000, 0.75,1,#DIV/0!,FALSE\n007,9.5,9,,\n"
    content = workbook(change, notes=[["Collected by hand"]], old=ROWS, data=rows)
    assert shell(f"cluster {PAIRS}", content).out == shell(f"cluster {PAIRS}", text).out


def test_a_totals_row_is_treated_as_in_csv(shell):
    rows = [["name", "x", "y"], *([f"n{n}", n, 2 * n] for n in range(1, 9)), ["Total", 36, 72]]
    shell.fails(f"cluster {PAIRS}", workbook(data=rows), 1, "sheet 'data', row 10", "totals")
    assert shell("cluster --eps 3 -m 2 --on-invalid skip", workbook(data=rows)).labels == [0] * 8 + [None]


def test_messages_name_the_row_of_the_sheet(shell):
    rows = [[], ["A title\non two lines"], *ROWS, ["d\ne", 1, 1], [], ["f", "#REF!", 1]]
    for options in ("", "--skip-rows 2"):
        shell.fails(f"cluster {PAIRS} {options}", workbook(data=rows), 1, "sheet 'data', row 9, column 'x'", "#REF!")
    shell.fails(f"cluster {PAIRS}", workbook(data=[[], [0, 1], [0.5, 1.5], [0.5, 2.5]]), 1, "row 2", "--header")


@pytest.mark.parametrize("options", ["", "--decimal ,"])
def test_numbers_keep_their_values_beside_text_with_decimal_commas(shell, options):
    content = workbook(data=[["x", "y"], [1.234, 0.125], ["1,5", 0.125], [7.125, 0.125]])
    assert shell(f"cluster {PAIRS} {options}", content).labels == [0, 0, -1]


def test_dates_and_times_keep_their_types(shell):
    columns = {
        "x": [1, 1, 1],
        "day": [date(2024, 3, 1), None, date(2024, 3, 2)],
        "at": [datetime(2024, 3, 1), datetime(2024, 3, 1, 0, 0, 1, 500000), datetime(2024, 3, 2, 12, 30)],
        "clock": [time(8, 30), time(9), None],
        "took": [timedelta(hours=30, minutes=5), timedelta(seconds=7), None],
        "due": [date(2024, 3, 1), "soon", None],
    }
    content = workbook(data=[list(columns), *zip(*columns.values(), strict=True)])
    shell(f"cluster -c x {PAIRS} --time at --time-eps 1h -o out.parquet", content)
    written = shell.parquet("out.parquet").to_pydict()
    assert all(written[name] == columns[name] for name in ("day", "at", "clock"))
    assert (written["took"][:2], written["due"][:2]) == (["30:05:00", "0:00:07"], ["2024-03-01", "soon"])
    assert written["cluster"] == [0, 0, -1]


def test_layer_chooses_a_sheet(shell):
    content = workbook(north=ROWS, south=ROWS[:3])
    shell.fails(f"cluster {PAIRS}", content, 1, "several sheets: north, south", "--layer")
    shell.fails(f"cluster {PAIRS} --layer east", content, 2, "no sheet 'east'", "north, south")
    shell.fails(f"cluster {PAIRS} --layer Sheet", content, 1, "no header and no rows")
    shell.fails(f"cluster {PAIRS} --layer south", "x\n1\n", 2, "no layers")
    assert shell(f"cluster {PAIRS} --layer south", content).labels == [0, 0]


def test_limits(shell):
    stray_cell = workbook(lambda book: book["data"].cell(1_000_000, 10_000, 1), data=ROWS)
    shell.fails(f"cluster {PAIRS}", stray_cell, 1, "limit")
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("xl/workbook.xml", "")
        archive.filelist[0].file_size = 3 * 2**30
    shell.fails(f"cluster {PAIRS}", file.getvalue(), 1, "limit of 2 GiB")


def test_members_named_with_backslashes(shell):
    packed = io.BytesIO(workbook(data=ROWS))
    with zipfile.ZipFile(packed) as usual, zipfile.ZipFile(shell / "book.xlsx", "w") as odd:
        for name in usual.namelist():
            odd.writestr(name.replace("/", "\\"), usual.read(name))
    assert shell("cluster book.xlsx -e 1 -m 2").labels == [0, 0, -1]


def test_an_encrypted_workbook(shell):
    shell.fails("cluster -e 1", (FIXTURES / "encrypted.xlsx").read_bytes(), 1, "protected by a password")
