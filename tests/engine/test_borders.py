from dataclasses import replace

import numpy as np
import pytest
from command import table_of
from hypothesis import given
from memory import peak_megabytes
from problems import cloud_of, problems

from dbscan_cli.engine.borders import label_by_core_points
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.kdtree.search import KDTreeSearch
from dbscan_cli.engine.methods.dbscan import Border, dbscan
from dbscan_cli.engine.nearest_cores import NearestCores
from dbscan_cli.engine.wide.search import WideSearch


@given(problems())
def test_the_training_rows_get_their_labels_again_on_both_searches(problem):
    cloud, eps = cloud_of(problem), float(problem.eps)
    bare = replace(cloud, weights=None)
    for border in Border:
        whole = dbscan(WideSearch(cloud), eps, problem.min_samples, border)
        labels, cores = whole.only(whole.clusters_from(7)).labels, np.flatnonzero(whole.core)
        for kind in (KDTreeSearch, WideSearch):
            nearest_cores = NearestCores.in_model(bare.take(cores), labels[cores], bare)
            nearest_cores = replace(nearest_cores, index=NeighborIndex(nearest_cores.cloud, kind(nearest_cores.cloud)))
            assert (label_by_core_points(nearest_cores, eps, border) == labels).all()


@pytest.mark.parametrize(("border", "label"), [("nearest", 1), ("first", 0), ("noise", -1)])
def test_a_model_repeats_its_border_rule(shell, border, label):
    table = table_of("x", 0, 1, 2, 10, 28, 36, 37, 38, 20)
    fitted = shell(f"cluster --eps 10 -m 4 --border {border} --save-model m", table).labels
    assert fitted[-1] == label and shell("predict m", table).labels == fitted


def test_duplicate_core_points_take_little_memory(shell):
    shell("cluster --eps 0.6 --save-model m", table_of("x", *[21, 20] * 9000))
    shell.write("new.csv", table_of("x", *[20.5, 20.55] * 1500))
    peak = peak_megabytes(shell, "predict m new.csv -o out.parquet")
    assert shell.parquet("out.parquet")["cluster"].to_pylist() == [1, 0] * 1500
    assert peak < 800
