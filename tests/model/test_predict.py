import json
from dataclasses import replace

import numpy as np
import pytest
from command import ROOT, table_of
from hypothesis import given
from problems import cloud_of, problems

from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods.dbscan import DBSCAN
from dbscan_cli.engine.predict import by_core_points

FIRST_FORMAT = ROOT / "tests" / "fixtures" / "format_1.model"


@given(problems())
def test_predicting_the_training_rows_repeats_the_fit(problem):
    cloud = replace(cloud_of(problem), times=None)
    run = DBSCAN(eps=float(problem.eps), min_samples=problem.min_samples, min_cluster_size=7).fit(NeighborIndex(cloud))
    cores, bare = np.flatnonzero(run.unfiltered.core), replace(cloud, weights=None)
    predicted = by_core_points(bare.take(cores), run.clustering.labels[cores], bare, float(problem.eps))
    assert predicted.tolist() == run.clustering.labels.tolist()


@pytest.mark.parametrize(
    "source",
    [
        "blobs.csv --scale standard --eps 0.1 -m 4 --min-cluster-size 10",
        "pings.csv --eps 40m --by van",
        "documents.parquet --metric cosine --eps 0.03 -m 2",
        "towns.csv --method kmeans --n-clusters 3 --by countrycode",
        "densities.csv --method kmeans --n-clusters 9 --min-cluster-size 120",
        "moons.csv --eps 1e-6",
    ],
)
def test_through_a_saved_model(shell, source):
    fitted = shell(f"cluster sample_data/{source} --save-model m --add distance")
    predicted = shell(f"predict m sample_data/{source.split()[0]} --add distance --cluster-table t.csv")
    assert predicted.labels == fitted.labels
    assert predicted.column("cluster_distance", float) == pytest.approx(fitted.column("cluster_distance", float))


def test_a_model_of_format_1_still_opens(shell):
    """Fitted with --by site --scale minmax --eps 0.1 -m 2 on x of 0, 1, 10 at site a, and 10, 10 at site b."""
    result = shell(
        f"predict {FIRST_FORMAT} --report r.json -o -", table_of("site,X", "a,2", "a,2.1", "b,9", "a,10", "new,0")
    )
    assert result.labels == [0, -1, 1, -1, -1]
    assert result.column("cluster_role") == ["border", "noise", "border", "noise", "noise"]
    assert "not seen 1 group, whose rows are noise: new" in result.err
    assert json.loads((shell / "r.json").read_text())["unseen_groups"] == ["new"]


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
        "Upgrade": good.replace(b'"version": 1', b'"version": 2'),
        "is damaged": good.replace(b'"eps": 0.1', b'"eps": 0.9'),
        "damaged": good[:60] + bytes([good[60] ^ 1]) + good[61:],
    }
    for word, content in damaged.items():
        shell.fails(f"predict {shell.write('m', content)}", table, 1, word)
    shell.fails("cluster --save-model new --method multi-density", table, 2, "--save-model")
