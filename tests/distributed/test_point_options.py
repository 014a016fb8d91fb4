"""The ways to read and scale points, on Dask as on one machine."""

import numpy as np
import pyarrow.parquet as pq
import pytest


@pytest.fixture
def table(shell):
    random = np.random.default_rng(0)
    ra, dec = random.uniform(10, 11, (2, 400))
    seconds = random.integers(1_700_000_000, 1_700_200_000, 400)
    stamps = np.char.partition(seconds.astype("datetime64[s]").astype(str), "T")
    columns = {"other": ra, "clock": stamps[:, 2], "ra": ra, "dec": dec, "day": stamps[:, 0], "epoch": seconds}
    wkt = [f"POINT ({x} {y})" for x, y in zip(ra, dec, strict=True)]
    return shell.write("in.parquet", columns | {"wkt": wkt, "row": range(400)})


@pytest.mark.parametrize(
    "options",
    [
        "-c ra,dec --eps 6arcmin --time day,clock --time-eps 7h",
        "-c ra,dec --metric euclidean --scale dec=4 --eps 0.05 --time epoch --time-format %s --time-eps 7h",
        "--eps 5km",
    ],
)
def test_as_on_one_machine(shell, client, table, options):
    expected = shell(f"cluster {table} {options}").labels
    shell(f"cluster {table} {options} --scheduler {client.scheduler.address} -o out")
    assert pq.read_table(shell / "out")["cluster"].to_pylist() == expected and len(set(expected)) > 3


def test_what_needs_the_whole_column_is_refused(shell, table):
    line = f"cluster {table} --eps 1 --scheduler local -o out"
    shell.fails(f"{line} -c other --scale log", "", 2, "--scale log")
    shell.fails(f"{line} --exclude wkt,ra", "", 2, "'row'", "-c")
