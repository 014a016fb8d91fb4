import numpy as np
import pytest
from command import ROOT, table_of

FIRST_FORMAT = ROOT / "tests" / "fixtures" / "format_1.model"


@pytest.mark.parametrize(
    "source",
    [
        "blobs.csv --scale standard --eps 0.1 -m 4 --min-cluster-size 10",
        "pings.csv --eps 40m --by van",
        "documents.parquet --metric cosine --eps 0.03 -m 2",
        "towns.csv --method kmeans --n-clusters 3 --by countrycode",
        "densities.csv --method kmeans --n-clusters 9 --min-cluster-size 120",
        "moons.csv --eps 1e-6",
        "pings.csv --eps 40m --by van --time seen_at --time-eps 5min --min-duration 10min",
        "densities.csv --method hdbscan",
        "towns.csv --method hdbscan --by countrycode --allow-single-cluster --eps 30km",
    ],
)
def test_through_a_saved_model(shell, source):
    fitted = shell(f"cluster sample_data/{source} --save-model m --add distance")
    predicted = shell(f"predict m sample_data/{source.split()[0]} --add distance --cluster-table t.csv")
    assert predicted.labels == fitted.labels
    assert predicted.column("cluster_distance", float) == pytest.approx(fitted.column("cluster_distance", float))


def test_groups_match_between_parquet_and_csv(shell):
    shell.write("in.parquet", {"x": [0, 5], "line": [1.0, 2.0], "on": [True, False]})
    shell("cluster in.parquet --by line,on --eps 1 -m 1 --save-model m")
    assert shell("predict m", "x,line,on\n5,2.0,False\n0,1,true\n0,01,true\n").labels == [1, 0, -1]


def test_bad_models(shell):
    good, table = FIRST_FORMAT.read_bytes(), "site,x\na,1\n"
    shell.write("m", good)
    shell.fails("predict m", "site,y\na,1\n", 2, "needs a column 'x'")
    shell.fails("predict m -o m", table, 2, "overwrite")
    shell.fails("predict sample_data/moons.csv", table, 1, "not a model")
    damaged = {
        "cut off": good[:-30],
        "Upgrade": good.replace(b'"version": 1', b'"version": 9'),
        "is damaged": good.replace(b'"eps": 0.1', b'"eps": 0.9'),
        "damaged": good[:60] + bytes([good[60] ^ 1]) + good[61:],
    }
    for word, content in damaged.items():
        shell.fails(f"predict {shell.write('m', content)}", table, 1, word)


def test_hdbscan_accepts_rows_within_three_exit_distances(shell):
    shell("cluster --method hdbscan -m 1 --min-cluster-size 3 --save-model m", table_of("x", 0, 1, 2, 12, 13, 14, 40))
    assert shell("predict m", table_of("x", -3, -3.1, 7, 17, 28)).labels == [0, -1, -1, 1, -1]


def test_times_are_compared_whatever_their_unit_and_spelling(shell):
    table = table_of("x,at", "0,13/01/2027 10:00", "0,13/01/2027 12:00")
    shell("cluster --eps 1 -m 1 --time at --time-eps 5min --save-model m", table)
    moments = np.array(["2027-01-13T12:05", "2027-01-13T12:05:00.000000001", "2027-01-13T09:55"], "datetime64[ns]")
    shell.write("new.parquet", {"x": [1, 1, 1], "at": moments})
    assert shell("predict m new.parquet").labels == [1, -1, 0]
    shell.fails("predict m", "x,at\n0,01/02/2027 10:00\n", 1, "--time-format")
    assert shell("predict m --time-format day-first", "x,at\n0,01/02/2027 10:00\n").labels == [-1]
    shell.fails("predict m", "x,at\n0,12\n", 2, "holds numbers", "timestamps")
    shell.fails("predict m", "x,at\n0,2027-01-13T12:00+02:00\n", 2, "zoned")


def test_another_crs_is_refused(shell):
    shell("cluster -c at --eps 5m -m 1 --track m", "at\nSRID=32633;POINT (500000 5000000)\n")
    other = "at\nSRID=32634;POINT (500000 5000000)\n"
    for line in ("predict m", "cluster -c at --track m"):
        shell.fails(line, other, 2, "zone 34N", "zone 33N")
