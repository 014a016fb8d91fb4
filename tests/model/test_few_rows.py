"""A few rows are compared with only a part of a large model, and get what the whole model gives them."""

import numpy as np
import pytest
from command import table_of

from dbscan_cli.cli.app import run
from dbscan_cli.engine import predict


@pytest.mark.parametrize(
    "options",
    [
        "-c x,y --eps 1.5 -m 4",
        "-c x,y --eps 1.5 -m 5 --border first --min-cluster-size 12",
        "-c x,y --eps 2 -m 4 --metric manhattan --border noise",
        "-c x,y --eps 4 -m 3 --by g --time t --time-eps 2",
        "--lat x --lon y --eps 170km -m 4",
        "-c x,y --method hdbscan --by g",
    ],
)
def test_the_part_gives_the_results_of_the_whole(tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(1)

    def write(name, rows, spare):
        # On a grid, there are ties of every kind.
        values = random.integers(-spare, [24 + spare, 24 + spare, 2 + spare // 3, 9 + spare], (rows, 4))
        values[:, 2] = np.abs(values[:, 2]) % 3
        (tmp_path / name).write_text(table_of("x,y,g,t", *values.tolist()))

    def predicted(many_known):
        monkeypatch.setattr(predict, "_MANY_KNOWN", many_known)
        line = "predict model new.csv -q --add outlier,reason --assign-noise -o out --outline tight --cluster-table t"
        assert run(line.split()) == 0
        return (tmp_path / "out").read_text(), (tmp_path / "t").read_text()

    write("normal.csv", 260, 0)
    assert run(["cluster", "normal.csv", "-q", "-o", "/dev/null", "--save-model", "model", *options.split()]) == 0
    for rows in (1, 1, 2, 4, 8, 8, 8, 8):
        write("new.csv", rows, 3)
        assert predicted(0) == predicted(10**9)
