"""JSON Lines, in and out."""

import datetime
import gzip
import io
import json

import duckdb
import polars as pl
import pyarrow as pa
import pytest
from command import FIXTURES
from hypothesis import given
from hypothesis import strategies as st

from dbscan_cli.errors import DataError
from dbscan_cli.io import arrow
from dbscan_cli.io.formats.jsonl import JsonLinesTable
from dbscan_cli.io.formats.jsonl.records import read_pieces, with_members
from dbscan_cli.io.text.json_text import json_values

PAIRS = "--eps 1 -m 2"


def table_of(content, block_size=2**20):
    stream = io.BytesIO(content)
    pieces = list(read_pieces("in", b"", lambda _: stream.read(block_size)))
    return JsonLinesTable(pieces, None)


def test_each_record_keeps_its_bytes(shell):
    content = b'\xef\xbb\xbf{"x": 1.50, "s": "\\u00e9}"}\r\n\n  {"id":12345678901234567890123,"x":2e0 }  \n{ }\n{"x":9}'
    assert shell(f"cluster -c x {PAIRS} --on-invalid skip", content).out == (
        b'{"x": 1.50, "s": "\\u00e9}","cluster":0,"cluster_role":"core"}\r\n'
        b'  {"id":12345678901234567890123,"x":2e0 ,"cluster":0,"cluster_role":"core"}  \n'
        b'{ "cluster":null,"cluster_role":"skipped"}\n'
        b'{"x":9,"cluster":-1,"cluster_role":"noise"}\n'
    )


def test_inner_keys_are_columns_and_files_may_differ_in_keys(shell):
    shell.write("a.json.gz", gzip.compress(b'{"at":{"lat":50,"lon":8}}\n{"at":{"lat":9,"lon":8}}\n'))
    shell.write("b.log", '{"note":"late","at":{"lon":8,"lat":50.0001}}\n')
    out = shell("cluster a.json.gz b.log --eps 20m -m 2 --only core").out
    assert [(row["at"]["lat"], row["cluster"]) for row in map(json.loads, out.splitlines())] == [(50, 0), (50.0001, 0)]


def test_the_name_decides_the_output_and_in_place_it_stays(shell):
    shell.write("in.json", '{"x":1,"at":"2024-01-01T10:00:00+02:00"}\n')
    shell(f"cluster in.json {PAIRS} -o out.csv")
    assert (shell / "out.csv").read_text() == "x,at,cluster,cluster_role\n1,2024-01-01T10:00:00+02:00,-1,noise\n"
    shell(f"cluster in.json {PAIRS} -o in.json")
    assert json.loads((shell / "in.json").read_text())["cluster"] == -1
    shell.fails(f"cluster in.json {PAIRS}", "", 2, "--label-column")


def test_any_table_is_written_as_other_tools_read_it(shell):
    table = {
        "x": [1.0, 2.5],
        "text": ['a"\\\n\x01é', None],
        "when": [datetime.datetime(2024, 1, 2, 3, 4, 5, tzinfo=datetime.UTC), None],
        "tags": [["a"], []],
        "fine": [True, False],
    }
    shell(f"cluster {shell.write('in.parquet', table)} -c x {PAIRS} -o out.jsonl")
    expected = table | {"cluster": [-1, -1], "cluster_role": ["noise"] * 2}
    expected["when"] = ["2024-01-02T03:04:05.000000Z", None]
    assert list(map(json.loads, (shell / "out.jsonl").read_text().splitlines())) == pa.table(expected).to_pylist()
    assert duckdb.read_json(str(shell / "out.jsonl")).select("x, tags").fetchall() == [(1.0, ["a"]), (2.5, [])]
    assert pl.read_ndjson(shell / "out.jsonl")["text"].to_list() == table["text"]


@pytest.mark.parametrize(
    ("second_line", "words"),
    [
        (b'{"x":2', "not a whole object"),
        (b"[2]", "not a whole object"),
        (b'{"x":2,}', "not JSON"),
        (b'{"x":2}{"x":3}', "not JSON"),
        (b'{"x":"\xe9"}', "not UTF-8"),
        pytest.param(b'{"x":' + b"[" * 100_000 + b"]" * 100_000 + b"}", "nested too deeply", id="deep"),
    ],
)
def test_a_broken_record_is_an_error_at_its_line(second_line, words):
    with pytest.raises(DataError, match=f"in, line 3: .*{words}"):
        table_of(b'{"x":1}\n\n' + second_line + b"\n")


def test_messages_of_the_command(shell):
    shell.fails(f"cluster {PAIRS}", '{"x":1,"y":1}\n\n{"x":"high","y":1}\n', 1, "line 3", "'high'")
    shell.fails(f"cluster {PAIRS}", '[\n  {\n    "x": 1\n  }\n]\n', 1, "jq -c '.[]'")
    shell.fails(f"cluster {PAIRS}", '{\n  "x": 1\n}\n', 1, "line 1", "jq -c")
    assert shell(f"cluster -c 2 {PAIRS}", "{0A-1B},1.5\n").out == b"{0A-1B},1.5,-1,noise\n"


@pytest.mark.parametrize("block_size", [8, 2**20])
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, 2.5, None], [1.0, 2.5, None]),
        ([1, "n/a", True], ["1", "n/a", "true"]),
        ([2**64 - 1, 2**64 - 2], [str(2**64 - 1), str(2**64 - 2)]),
        ([2**53 + 1, 0.5], [str(2**53 + 1), "0.5"]),
        ([{"a": 1}, {"a": "b", "c": 2}, None], [{"a": "1", "c": None}, {"a": "b", "c": 2}, None]),
        ([{}, {}], ["{}", "{}"]),
        ([[], [1], [0.5]], [[], [1.0], [0.5]]),
        ([[1], ["a"]], ["[1]", '["a"]']),
        ([[None, None]], [[None, None]]),
        ([0.1 + 0.2, 1e300, 2**60], [0.1 + 0.2, 1e300, 2.0**60]),
        ([None, "2024-01-02"], [None, "2024-01-02"]),
    ],
)
def test_a_key_gets_a_type_that_loses_nothing(values, expected, block_size):
    content = "".join(json.dumps({"v": value}) + "\n" for value in values).encode()
    assert table_of(content, block_size).typed()["v"].to_pylist() == expected


def test_features_inside_a_record_do_not_make_it_geojson(shell):
    assert shell(f"cluster {PAIRS}", '{"v":1.5,"features":[{"type":"a"}]}\n').json["cluster"] == -1


def test_nan_is_null_at_any_depth():
    texts = json_values(pa.array([{"NaN": [float("nan"), 1.5]}, None])).to_pylist()
    assert texts == [b'{"NaN":[null,1.5]}', b"null"]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.arrow", "out.jsonl", "out.geojson"])
def test_a_map_keyed_by_id_is_one_column(shell, name):
    content = "".join(f'{{"x":{n},"y":1,"m":{{"k{n}":1.50}}}}\n' for n in range(3000))
    shell(f"cluster {PAIRS} -o {name}", content)
    assert table_of(content.encode(), 2**12).names == ["x", "y", "m"]
    if name == "out.parquet":
        assert shell.parquet(name)["m"].to_pylist() == [f'{{"k{n}":1.50}}' for n in range(3000)]
    assert (shell / name).stat().st_size < 3000 * 200


def test_too_many_keys_are_refused(shell):
    content = "".join(f'{{"x":1,"k{n}":1}}\n' for n in range(24_000))
    shell.fails(f"cluster {PAIRS}", content, 1, "too many different keys", "50,000,000 cells")


def test_deep_nesting_is_refused(shell):
    shell.fails(f"cluster {FIXTURES}/deep.jsonl -e 1 -m 1 -o out.parquet", "", 1, "line 1", "32 levels")
    for name in ("out.parquet", "out.arrow"):
        shell(f"cluster -c x -e 1 -m 1 -o {name}", '{"x":1,"a":' + "[" * 31 + "1" + "]" * 31 + "}")
    assert shell.parquet("out.parquet")["a"].equals(pa.ipc.open_file(shell / "out.arrow").read_all()["a"])


def test_a_key_of_mixed_types_groups_by_its_text(shell):
    assert shell(f"cluster {FIXTURES}/mixed-key.jsonl -e 1 -m 1 --by g --format csv").labels == [0, 0, 0, 1]


def test_long_decimals_keep_every_digit(shell):
    result = shell(f"cluster {FIXTURES}/long-decimals.jsonl -e 1 -m 1 --format csv")
    assert result.column("amt") == ["1234567890123456.78", "0.10"]
    assert result.column("l") == ["[9007199254740993,1.5]", "[1]"]


@pytest.mark.parametrize("number", ["99999999999999.99", "0.123456789012345678", "-1.00000000000000000001"])
def test_a_long_decimal_is_found_late_in_a_file(number):
    content = '{"v":1.5}\n' * 100 + f'{{"v": {number}}}\n'
    assert table_of(content.encode()).typed()["v"].to_pylist() == ["1.5"] * 100 + [number]


def test_floats_printed_with_spare_digits_stay_floats():
    assert table_of(b'{"v":%.18e}\n{"v":%.25f}\n' % (0.1, 0.3)).typed()["v"].to_pylist() == [0.1, 0.3]


def test_a_list_of_nulls(shell):
    assert shell(f"cluster {FIXTURES}/null-list.jsonl -e 1 -m 1 --format csv").column("l") == ["[null,null]"]


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=4,
)


@given(st.lists(st.dictionaries(st.sampled_from("abc"), VALUES), max_size=6), st.integers(1, 200))
def test_any_records_come_back_with_our_keys(records, block_size):
    records = [{"x": 1}, *records]
    content = "\n".join(map(json.dumps, records)).encode()
    table = table_of(content, block_size)
    out = b"".join(bytes(part) for piece in table.pieces for part in with_members(piece, [b'"n":1']))
    assert list(map(json.loads, out.splitlines())) == [record | {"n": 1} for record in records]
    assert table.typed().equals(table_of(content).typed())


@given(st.lists(st.none() | st.text()) | st.lists(st.none() | st.floats(allow_nan=False, allow_infinity=False)))
def test_values_read_back_the_same(values):
    found = [json.loads(text) for text in json_values(arrow.whole(pa.array(values))).to_pylist()]
    assert found == values and list(map(type, found)) == list(map(type, values))
