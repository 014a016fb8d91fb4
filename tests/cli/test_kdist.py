import numpy as np
import pytest
from command import table_of

from dbscan_cli.engine.histograms import suggest_min_samples


@pytest.mark.parametrize("option", ["-m 3", "-k 2"])
def test_k_distances(shell, option):
    assert shell(f"kdist {option} -o -", table_of("x", 0, 1, 3, 7, 15)).column("kdist") == ["3", "2", "3", "6", "12"]


def test_where_no_eps_would_do_it_is_empty(shell):
    result = shell("kdist -m 2 --by g -o -", table_of("x,g", "0.3,a", "0.4,a", "0.3,b"))
    assert result.column("kdist") == ["0.1", "0.1", None]


def test_an_outlier_does_not_move_the_suggestion(shell):
    rows = [*range(20), *range(100, 120), 300, 500]
    without, with_it = (shell("kdist -q -m 3", table_of("x", *more)).out for more in (rows, [*rows, 1000000]))
    assert float(without) == pytest.approx(float(with_it), rel=0.05) and 1 <= float(without) < 81


def test_duplicates_do_not_make_it_zero(shell):
    result = shell("kdist -q", table_of("x", *[5] * 300, *range(100, 130)))
    assert float(result.out) >= 2 and "duplicates" in result.err


@pytest.mark.parametrize(
    ("options", "rows", "code", "words"),
    [
        ("", [1, 2, 3], 1, ["3 rows", "min-samples (5)"]),
        ("-m 1", [1, 2], 2, ["every row is core"]),
        ("", [7] * 9, 1, ["every k-distance is 0"]),
        ("-k 2 -m 3", [1], 2, ["-k"]),
    ],
)
def test_no_suggestion(shell, options, rows, code, words):
    shell.fails(f"kdist {options}", table_of("x", *rows), code, *words)


@pytest.mark.parametrize("source", ["moons.csv -m 8", "towns.csv", "documents.parquet --metric cosine -m 2"])
def test_the_printed_value_gives_the_automatic_labels(shell, source):
    eps = shell(f"kdist -q sample_data/{source}").out.decode().strip()
    assert shell(f"cluster sample_data/{source} --eps {eps}").out == shell(f"cluster sample_data/{source}").out


def test_the_candidates_are_what_cluster_gives(shell):
    report = shell("kdist sample_data/moons.csv --report -").json
    assert report["eps"] in [candidate["eps"] for candidate in report["candidates"]]
    first = report["candidates"][0]
    clustered = shell.report(f"cluster sample_data/moons.csv --eps {first['eps']}")
    assert (first["clusters"], first["noise"]) == (clustered["clusters"], clustered["noise"])


def test_the_first_valley_suggests_min_samples():
    rng = np.random.default_rng(0)
    clustered = rng.poisson(40, 3000) + 1.0
    assert 6 <= suggest_min_samples(np.append(clustered, rng.poisson(1.5, 400) + 1)) <= 25
    assert suggest_min_samples(clustered) is None
