"""Wherever a stream is cut, `predict` gives what it gives for the whole file. These tests run in this process."""

import json
import random
import re
import shlex
from datetime import datetime, timedelta

import numpy as np
import pytest
from command import FIXTURES

from dbscan_cli.cli.app import run
from dbscan_cli.io.files.sources import Source
from dbscan_cli.stream import command as streaming
from dbscan_cli.stream import tally
from dbscan_cli.stream.feed import Arrival

SKIP = "--on-invalid skip"
START = datetime(2024, 1, 3)
_random = np.random.default_rng(0)
POINTS = (_random.normal(0, 1.2, (60, 2)) + 10 * _random.integers(0, 3, (60, 1))).round(2).tolist()


def lines(header, format_row, count=60):
    return header + "".join(format_row(row, *point) for row, point in enumerate(POINTS[:count]))


def timed(format_time):
    return lines("a,b,t\n", lambda row, a, b: f"{a},{b},{format_time(START + timedelta(hours=15 * row))}\n")


PLAIN = lines("a,b\n", lambda _, a, b: f"{a},{b}\n")
NAMED = lines("name,a,b\n", lambda row, a, b: f"n{row},{a},{b}\n")
WHOLE_NUMBERS = lines("a;b\n", lambda _, a, b: f"{a:.0f};{b:.0f}\n")
GROUPED = lines("a,b,g\n", lambda row, a, b: f"{a},{b},{'pq'[row % 2]}\n")
RECORDS = lines("", lambda _, a, b: f'{{"a": {a}, "b": {b}}}\n')
WKT = lines("at\n", lambda _, a, b: f"SRID=32632;POINT ({a} {b})\n")
LOCAL, ZONED = timed(datetime.isoformat), timed(lambda time: f"{time.isoformat()}Z")
DAY_FIRST = timed(lambda time: f"{time:%d/%m/%Y %H:%M}")
COUNTED = timed(lambda time: time.day)

MODELS = {
    "plain": (PLAIN, "-c a,b --eps 1 -m 4"),
    "automatic": (PLAIN, ""),
    "hdbscan": (PLAIN, "-c a,b --method hdbscan"),
    "kmeans": (PLAIN, "-c a,b --method kmeans --n-clusters 3"),
    "grouped": (GROUPED, "-c a,b --by g --eps 1.5 -m 3"),
    "local": (LOCAL, "-c a,b --time t --time-eps 5d --eps 2 -m 2"),
    "zoned": (ZONED, "-c a,b --time t --time-eps 5d --eps 2 -m 2"),
    "counted": (COUNTED, "-c a,b --time t --time-eps 5 --eps 2 -m 2"),
    "degrees": (PLAIN, "--lat a --lon b --eps 100km -m 4"),
    "wkt": (WKT, "-c at --eps 1 -m 4"),
    "unnamed": (PLAIN.partition("\n")[2], "--eps 1 -m 4"),
}

# A model, an input, options, and the exit code.
CASES = {
    "scores": ("plain", PLAIN + "50,1\n50,1\n", "--add outlier,reason,distance --assign-noise", 0),
    "only noise": ("plain", PLAIN, "--only noise --max-noise 1", 3),
    "hdbscan": ("hdbscan", PLAIN + "5,5\n", "--add outlier", 0),
    "kmeans": ("kmeans", PLAIN, "--add distances", 0),
    "to tsv": ("plain", "\ufeff" + NAMED, "--format tsv", 0),
    "filled by default": ("automatic", PLAIN + "1,\n,2\n", "", 0),
    "mostly skipped": ("plain", "a,b\n1,1\n1,x\n2,y\n", SKIP, 0),
    "no rows": ("plain", "a,b\n", "", 0),
    "no header": ("unnamed", PLAIN.partition("\n")[2], "", 0),
    "crlf and no last line end": ("plain", "\ufeff" + PLAIN.replace("\n", "\r\n").rstrip(), "", 0),
    "cr": ("plain", PLAIN.replace("\n", "\r"), "", 0),
    "titles and comments": ("plain", "Pump 7\n\n" + PLAIN.replace("\n1", "\n# note\n\n1") + "\n", "", 0),
    "quoted line breaks": ("plain", NAMED.replace("n1", '"x,\n""é""\r\n"'), "", 0),
    "spaces": ("plain", PLAIN.replace(",", "   "), "", 0),
    "decimal commas": ("plain", PLAIN.replace(",", ";").replace(".", ","), "--add outlier", 0),
    "late decimal commas": ("plain", WHOLE_NUMBERS + "1,500;2\n1;1\n1,5;2\n2,500;1\n", "", 0),
    "thousands": ("plain", PLAIN + '"1,500",2\n1,1\n', "", 0),
    "utf-16": ("plain", NAMED.replace("n1", "é").encode("utf-16"), "--encoding utf-16", 0),
    "utf-16 without a mark": ("plain", NAMED.encode("utf-16-le"), "--encoding utf-16", 0),
    "count line": ("plain", PLAIN.replace("\n", "\n60\n", 1), "", 0),
    "wrong count line": ("plain", PLAIN.replace("\n", "\n61\n", 1), "", 1),
    "footer": ("plain", NAMED + "\nSource: us\nPage,1\n", SKIP, 0),
    "refused footer": ("plain", NAMED + "Source: us\n", "", 1),
    "no footer": ("plain", NAMED + "Source: us\nn,1,2\n", SKIP, 1),
    "bad cell": ("plain", NAMED.replace("n1", '"\n"') + "n,oops,2\nn,1,2\n", "", 1),
    "skipped": ("plain", "a,b\n,\n1,?\n" + PLAIN[4:] + "a,b\nx,1\n", SKIP, 0),
    "all skipped": ("plain", "a,b\n1,x\n2,y\n3,z\n", SKIP, 1),
    "open quote": ("plain", NAMED + '"n,1,2\nn,1,2\n', "", 1),
    "two marks": ("plain", PLAIN + '"1,5",2\n', "", 1),
    "doubtful mark": ("plain", WHOLE_NUMBERS + "1,500;2\n1;1\n", "", 1),
    "repeated warnings": ("degrees", PLAIN + "91,1\n1,1\n-95,1\n1,400\n", SKIP, 0),
    "unseen groups": ("grouped", GROUPED + "1,1,\n1,1,r\nx,1,s\n1,1,r\n1,1,p\n", SKIP, 0),
    "times": ("local", LOCAL + "1,1,12345\n1,1,never\n1,1,2024-01-20 10:00:00.123456789\n", SKIP, 0),
    "late date order": ("local", DAY_FIRST, "--add outlier", 0),
    "two date orders": ("local", DAY_FIRST + "1,1,02/20/2024 10:00\n", "", 1),
    "no date order": ("local", "".join(DAY_FIRST.splitlines(True)[:9]), "", 1),
    "one format": ("local", DAY_FIRST + "1,1,20.01.2024 10:00\n", "--time-format %d/%m/%Y\\ %H:%M", 0),
    "some without a zone": ("zoned", ZONED + "1,1,2024-01-20T10:00:00\n", "", 0),
    "numbers as times": ("counted", COUNTED + "1,1,2024-01-20\n1,1,7.5\n", SKIP, 0),
    "an offset and later none": ("zoned", ZONED + "1,1,2024-01-20T10:00+02:00\n" * 2 + "1,1,2024-01-20T10:00\n", "", 1),
    "wkt": ("wkt", WKT + "POINT (1 1)\n", "", 0),
    "json lines": ("plain", '{"a": 1}\n' + RECORDS + '\n{"b": 1, "c": [2]}\n{"a": "2.5", "b": 1}\n{}', SKIP, 0),
    "json lines with a warning": ("degrees", "\n".join([RECORDS, '{"a": 91, "b": 1}', '{"a": 92, "b": 1}']), SKIP, 0),
    "missing key": ("plain", RECORDS + '{"b": 1}\n', "--add outlier", 1),
    "broken json": ("plain", RECORDS + '{"a": 1, "b": }\n' + RECORDS, "", 1),
}


@pytest.fixture
def predict(tmp_path, monkeypatch, capfd):
    """Returns a function that predicts from a file: whole, or as a stream that pauses at each cut."""
    monkeypatch.chdir(tmp_path)

    def outcome(content, options, cuts=None):
        content = content.encode() if isinstance(content, str) else content
        (tmp_path / "in").write_bytes(content)

        class CutFeed:
            def __init__(self, blocks):
                data = b"".join(blocks)
                parts = [data[start:stop] for start, stop in zip([0, *cuts], [*cuts, None], strict=True)]
                ends = [Arrival(parts[-1], True)] if len(cuts) % 2 else [Arrival(parts[-1], False), Arrival(b"", True)]
                self._arrivals = iter([*(Arrival(part, False) for part in parts[:-1]), *ends])

            def take(self, _size):
                return next(self._arrivals)

        with monkeypatch.context() as patch:
            if cuts is not None:
                patch.setattr(Source, "is_pipe", True)
                patch.setattr(streaming, "Feed", CutFeed)
            capfd.readouterr()
            code = run(["predict", "model", "in", "-q", "-o", "out", "--report", "report", *shlex.split(options)])
        errors = capfd.readouterr().err
        if not (tmp_path / "out").exists():
            return code, errors
        output, report = (tmp_path / "out").read_bytes(), json.loads((tmp_path / "report").read_text())
        (tmp_path / "out").unlink()
        return code, output, {**report, "seconds": None}

    def with_model(content, options):
        (tmp_path / "normal").write_text(content)
        assert run(["cluster", "normal", "-q", "-o", "/dev/null", "--save-model", "model", *options.split()]) == 0
        return outcome

    return with_model


def lines_named(errors):
    return re.findall(r"line \d+", errors.partition("Error:")[2])


def ways_to_cut(content):
    """Yields cuts: none, around the first and last lines, and at random."""
    content = content.encode() if isinstance(content, str) else content
    ends = [found.end() for found in re.finditer(rb"[\r\n]", content)]
    yield []
    yield sorted({*ends[:5], *ends[-9:]})
    chance = random.Random(len(content))
    for count in (1, 3, 12):
        yield sorted(chance.sample(range(len(content)), min(count, len(content))))


@pytest.mark.parametrize("case", CASES)
def test_any_cuts_give_the_whole_result(predict, case):
    model, content, options, code = CASES[case]
    outcome = predict(*MODELS[model])
    whole = outcome(content, options)
    assert whole[0] == code, whole
    for cuts in ways_to_cut(content):
        streamed = outcome(content, options, cuts)
        if code == 1:  # the wording may depend on what follows the bad line
            assert streamed[0] == 1 and lines_named(streamed[1]) == lines_named(whole[1]), cuts
        else:
            assert streamed == whole, cuts


@pytest.mark.parametrize(
    "name",
    [
        "aligned.xyz",
        "comment-inside.csv",
        "count-line.pts",
        "footer.txt",
        "false-total.csv",
        "hash-header-spaces.txt",
        "slash-header-count.txt",
        "vector-text.csv",
        "wkt-points.csv",
    ],
)
def test_files_as_people_save_them(predict, name):
    content = (FIXTURES / name).read_text()
    outcome = predict(content, SKIP)
    whole = outcome(content, SKIP)
    assert whole[0] == 0
    for cuts in ways_to_cut(content):
        assert outcome(content, SKIP, cuts) == whole, cuts


@pytest.mark.parametrize(
    ("model", "first", "later", "words"),
    [
        (
            "plain",
            "a\tb\n1.500\t1\n2.250\t1\n",
            "1\t1\n2,5\t1\n",
            "line 5: this row has another decimal mark",
        ),
        ("plain", '{"a": "1,5", "b": 1}\n', '\n{"a": "2.5", "b": 1}\n', "line 3: this row has another decimal mark"),
        ("local", DAY_FIRST, "1,1,01/02/2024 10:00\n1,1,02/20/2024 10:00\n", "line 63: this row has another"),
        ("wkt", WKT, "SRID=32632;POINT (1 1)\nSRID=32633;POINT (1 1)\n", "line 62: this row or a later one"),
        ("wkt", WKT, "POINT (1 1)\nSRID=32633;POINT (1 1)\n", "SRIDs 32632, 32633"),
        (
            "local",
            LOCAL,
            "1,1,2024-01-20T10:00:00\n1,1,2024-01-20T10:00:00Z\n1,1,2024-01-20T10:00:00\n",
            "Column 't' holds zoned",
        ),
    ],
    ids=["decimal mark", "decimal mark in JSON", "date order", "crs", "crs after none", "zone"],
)
def test_a_row_that_contradicts_earlier_ones_is_an_error_and_is_not_skipped(predict, model, first, later, words):
    outcome = predict(*MODELS[model])
    for options in ("", SKIP):
        code, errors = outcome(first + later, options, [len(first)])
        assert code == 1 and words in errors


@pytest.mark.parametrize(
    ("model", "first", "later", "options"),
    [
        ("plain", "a\tb\n0,5\t1\n" + "1\t1\n" * 20, "1.000\t1\n0\t0,500\n", ""),
        ("local", DAY_FIRST, "10,10,02/01/2024 10:00\n", ""),
        ("plain", DAY_FIRST, "10,10,02/01/2024 10:00\n0,0,01/02/2024 10:00\n", "--where 't<2024-01-25'"),
    ],
    ids=["decimal mark", "date order", "date order in --where"],
)
def test_later_rows_are_read_in_the_formats_of_the_first(predict, model, first, later, options):
    outcome = predict(*MODELS[model])
    whole = outcome(first + later, options)
    assert whole[0] == 0 and outcome(first + later, options, [len(first)]) == whole


def test_only_a_bounded_number_of_unseen_groups_is_remembered(predict, monkeypatch):
    monkeypatch.setattr(tally, "MAX_UNSEEN_GROUPS", 5)
    outcome, content = predict(*MODELS["grouped"]), GROUPED + "".join(f"1,1,new{group}\n" for group in range(50))
    _, output, report = outcome(content, "", list(range(100, len(content), 100)))
    assert output == outcome(content, "")[1]
    assert report["unseen_groups"] == [f"new{group}" for group in range(5)]
    assert "Only the first 7 groups were counted" in report["warnings"][-1]
