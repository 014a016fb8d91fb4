import pyarrow as pa
from command import table_of

BIG = 2**60


def test_coordinates_that_would_be_rounded_are_refused(shell):
    values = [BIG, BIG + 3]
    inputs = {
        "plain.csv": table_of("x", *values),
        "grouped.csv": table_of("x", *(f'"{value:,}"' for value in values)),
        "vector.csv": table_of("v", *(f"[0 {value}]" for value in values)),
        "plain.parquet": {"x": values},
        "vector.parquet": {"v": [[0, value] for value in values]},
    }
    for name, content in inputs.items():
        shell.fails(f"cluster {shell.write(name, content)} --eps 1 -m 2", "", 1, "2^53")


def test_large_floats_and_exact_whole_numbers_pass(shell):
    table = table_of("x", BIG, BIG, BIG + 256, "9.96921e36", "1.2345678901234567e30")
    assert shell("cluster --eps 1 -m 2", table).labels == [0, 0, -1, -1, -1]


def test_one_float_among_long_times(shell):
    line = "cluster --eps 1 -m 2 --time t --time-eps 2"
    table = table_of("x,t", (0, BIG), (0, BIG + 3), (0, f"{BIG + 5}.0"))
    assert shell(line, table).labels == [-1, 0, 0]
    shell.fails(line, table + "0,0.5\n", 1, "line 3", "2^53")
    shell.write("in.parquet", {"x": [0, 0], "t": pa.array([2**63, 2**63 + 3], pa.uint64())})
    shell.fails(f"{line} in.parquet", "", 1, "row 2", "2^53")
