import numpy as np
import pytest
from command import table_of

MOONS = "sample_data/moons.csv"


@pytest.mark.parametrize(
    ("options", "min_samples", "most"), [("--noise 2%", 5, 20), ("--noise 0.9", 32, 936), ("--noise 90% -m 7", 7, 936)]
)
def test_eps_is_the_smallest_that_meets_the_share(shell, options, min_samples, most):
    result = shell(f"cluster {MOONS} {options} -o /dev/null --report -")
    report = result.json
    assert report["min_samples"] == min_samples and report["noise"] <= most
    assert "% noise), min-samples" in result.err and "Warning" not in result.err
    assert shell.report(f"cluster {MOONS} -m {min_samples} --eps {report['eps'] * (1 - 1e-9)}")["noise"] > most
    assert float(shell(f"kdist {MOONS} {options} -q").out) == report["eps"]
    assert float(shell(f"kdist {MOONS} {options}").out) == report["eps"]
    assert shell(f"compare {MOONS} {options}").column("eps", float) == [report["eps"]]


def test_the_default_min_samples_follows_the_mean_weight(shell):
    table = table_of("x,w", *((x * x, 10) for x in range(100)))
    report = shell.report("cluster --noise 80% --weight w", table)
    assert (report["min_samples"], report["noise_share"]) == (100, 0.8) and 70 < report["noise"] <= 80


def test_a_tracked_run_chooses_eps_again(shell):
    line, xs = "cluster --noise 20% --track m", np.arange(50) ** 2
    first = shell.report(line, table_of("x", *xs))["eps"]
    assert shell.report(line, table_of("x", *2 * xs))["eps"] == 2 * first


def test_density_is_rows_per_square_kilometre_or_per_unit_of_area(shell):
    corners, line = [(0, 0), (0, 0.02), (0.02, 0), (0.02, 0.02)], "-m 1 --outline convex --cluster-table t.parquet"
    shell(f"cluster -e 5km {line}", table_of("lat,lon", *corners))
    assert shell.parquet("t.parquet")["density"].to_pylist() == pytest.approx([4 / (2.2264 * 2.2115)], rel=1e-3)
    shell(f"cluster -e 1 --weight w {line}", table_of("x,y,w", *((*corner, 2) for corner in corners), (9, 9, 1)))
    assert shell.parquet("t.parquet")["density"].to_pylist() == [pytest.approx(8 / 0.0004), None]


@pytest.mark.parametrize("options", ["--noise 5% -e 1", "--noise 5", "--noise 100%", "--noise 5% --method hdbscan"])
def test_refusals(shell, options):
    shell.fails(f"cluster {MOONS} {options}", "", 2, "--noise")
