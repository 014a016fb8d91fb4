import numpy as np
from command import FIXTURES, table_of


def test_one_guessed_column_that_dominates(shell):
    table = table_of("age,income", *np.random.default_rng(0).normal([40, 50_000], [10, 9000], (50, 2)).tolist())
    for options, is_warned in [("", True), ("--scale standard", False), ("-c age,income", False)]:
        warnings = shell.report(f"cluster --eps 1 {options}", table)["warnings"]
        assert any("'income' makes up nearly all" in warning for warning in warnings) == is_warned


def test_a_cluster_at_0_0(shell):
    report = shell.report(f"cluster {FIXTURES / 'null-island.csv'} --eps 50m")
    assert report["clusters"] == 3 and "0,0" in report["warnings"][0]
    real = table_of("lat,lon", "0,0", "0,0", "0,0.0001", "5,5", "5,5")
    assert not shell.report("cluster --eps 50m -m 2", real)["warnings"]
