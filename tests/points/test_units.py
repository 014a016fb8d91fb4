import numpy as np
import pandas as pd
import pytest
from command import FIXTURES, SAMPLES, table_of
from sklearn.cluster import DBSCAN

NEAR = table_of("lat,lon", "48,11", "48.0009,11")  # 100.08 m apart


def test_real_towns_have_scikit_learns_labels(shell):
    towns = np.radians(pd.read_csv(SAMPLES / "towns.csv")[["latitude", "longitude"]])
    expected = DBSCAN(25 / 6371.0088, min_samples=4, metric="haversine").fit_predict(towns)
    assert shell("cluster sample_data/towns.csv --eps 25km -m 4 --border first").labels == expected.tolist()


@pytest.mark.parametrize(
    ("short", "long"), [("100m", "101 M"), ("0.1km", "0.101km"), ("0.062mi", "0.063mi"), ("328ft", "329ft")]
)
def test_units(shell, short, long):
    assert [shell(f"cluster --eps '{eps}' -m 2", NEAR).labels for eps in (short, long)] == [[-1, -1], [0, 0]]


def test_what_is_refused_with_degrees(shell):
    shell.fails("cluster --eps 0.1", NEAR, 2, "km", "--metric euclidean")
    shell.fails("cluster --eps 1m --scale standard", NEAR, 2, "--scale")
    shell.fails("cluster --eps 1m --lat b --lon a", "a,b\n37.7,-122.4\n", 1, "line 2", "swapped")


SKY = FIXTURES / "ra-dec.csv"  # 0.1 degrees of right ascension apart, which at a declination of 70 is 0.0342


@pytest.mark.parametrize("eps", ["0.045deg", "2.7arcmin", "162arcsec"])
def test_angles(shell, eps):
    report = shell.report(f"cluster {SKY} --eps {eps} -m 3 --cluster-table t.csv")
    assert (report["columns"], report["clusters"], report["noise"]) == (["dec", "ra"], 1, 0)
    assert (report["eps"], report["eps_unit"]) == (0.045, "deg")
    assert pd.read_csv(shell / "t.csv")["radius"][0] == pytest.approx(0.25 * np.cos(np.radians(70)), rel=1e-3)


def test_added_distances_and_models_follow_an_angle(shell):
    table = table_of("lat,lon", "10.1,5", "10.2,5", "10.3,5")
    fitted = shell("cluster --eps 0.1deg -m 2 --add kdist,distance --save-model m", table)
    assert fitted.labels == [0, 0, 0] and "eps 0.1deg" in fitted.err
    assert fitted.column("cluster_kdist", float) == pytest.approx([0.1] * 3)
    assert fitted.column("cluster_distance", float) == pytest.approx([0.1, 0, 0.1], abs=1e-9)
    predicted = shell("predict m --add distance", table_of("lat,lon", "10.39,5", "10.41,5"))
    assert predicted.labels == [0, -1] and "eps 0.1deg" in predicted.err
    assert predicted.column("cluster_distance", float)[0] == pytest.approx(0.19)


def test_the_suggestion_for_the_sky_is_an_angle(shell):
    stars = np.random.default_rng(0).normal([[10, 70]] * 100 + [[12, 71]] * 100, 0.02)
    shell.write("in.csv", table_of("RA_deg,Dec_deg", *stars.tolist()))
    eps = shell("kdist in.csv").out.decode().strip()
    assert eps.endswith("deg") and len(eps) < 11 and 0.005 < float(eps[:-3]) < 0.5
    automatic = shell("cluster in.csv")
    assert f"eps {eps} (auto)" in automatic.err and automatic.labels == shell(f"cluster in.csv --eps {eps}").labels
    assert shell("compare in.csv --eps 0.02deg,3arcmin").column("eps", float) == [0.02, 0.05]
