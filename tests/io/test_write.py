"""Nothing is lost on the way from CSV to any output."""

import pyarrow as pa
import pytest

ALL_CORE = "--eps 100 -m 1"


def test_csv_keeps_its_bytes_and_dialect(shell):
    content = b'\xef\xbb\xbfTitle\r\nzip;x;y;land\r\n00731;1,50;"2";NA\n\r\n"0";1,0;2; \xe9 '
    result = shell(f"cluster {ALL_CORE} --add distance", content)
    assert result.out == (
        b"\xef\xbb\xbfzip;x;y;land;cluster;cluster_role;cluster_distance\r\n"
        b'00731;1,50;"2";NA;0;core;0,25\n"0";1,0;2; \xe9 ;0;core;0,25\r\n'
    )
    assert "2 title, comment or empty lines" in " ".join(result.err.split())


def test_other_dialects_and_encodings(shell):
    assert shell(f"cluster {ALL_CORE}", "1.5,2\n").out == b"1.5,2,0,core\n"
    assert (
        shell(f"cluster {ALL_CORE} --format tsv", 'x,t\n1,"a,\tb"\n').out
        == b'x\tt\tcluster\tcluster_role\n1\t"a,\tb"\t0\tcore\n'
    )
    result = shell(f"cluster {ALL_CORE} --encoding utf-16", "x,t\n1,é\n".encode("utf-16"))
    assert result.out.decode("utf-16") == "x,t,cluster,cluster_role\n1,é,0,core\n"


def test_csv_to_parquet_makes_numbers_only_where_nothing_is_lost(shell):
    columns = {
        "x": (["1.50", "2"], [1.5, 2.0]),
        "count": (["7", ""], [7, None]),
        "price": (["1.10", "2.00"], [1.1, 2.0]),
        "precise": (["0.30000000000000004", "1e-07"], [0.30000000000000004, 1e-07]),
        "zip": (["00731", "10115"], None),
        "phone": (["+49", "1"], None),
        "land": (["NA", "1"], None),
        "version": (["1.10", "1.2"], None),
        "gene": (["2310009E13", "1"], None),
        "long": (["12345678901234567890123", "1"], None),
        "digits": (["0.1234567890123456789", "1"], None),
    }
    rows = [columns, *zip(*(texts for texts, _ in columns.values()), strict=True)]
    shell(f"cluster -c x {ALL_CORE} -o out.parquet", "".join(",".join(row) + "\n" for row in rows))
    written = shell.parquet("out.parquet").to_pydict()
    assert written == {name: values or texts for name, (texts, values) in columns.items()} | {
        "cluster": [0, 0],
        "cluster_role": ["core"] * 2,
    }


@pytest.mark.parametrize("suffix", ["gz", "bz2", "zst"])
def test_compressed_output(shell, suffix):
    content = "x\n" + "1.25\n" * 400_000
    shell(f"cluster {ALL_CORE} -o out.csv.{suffix}", content)
    assert (
        pa.input_stream(str(shell / f"out.csv.{suffix}")).read()
        == b"x,cluster,cluster_role\n" + b"1.25,0,core\n" * 400_000
    )
