import numpy as np
import pandas as pd
import pytest
from command import FIXTURES, table_of
from sklearn.cluster import DBSCAN
from sklearn.preprocessing import StandardScaler


def test_log_is_standard_scaling_of_signed_logarithms(shell):
    random = np.random.default_rng(0)
    values = np.exp(random.normal([[2, 9]] * 60 + [[6, 3]] * 60, 0.6)) * [1, -1]
    scaled = StandardScaler().fit_transform(np.sign(values) * np.log1p(np.abs(values)))
    expected = DBSCAN(0.2).fit(scaled)
    table = table_of("a,b", *values.tolist())
    fitted = shell("cluster --scale log --eps 0.2 --border first --save-model m --cluster-table t.csv", table)
    assert fitted.labels == expected.labels_.tolist() and -1 in fitted.labels
    centre = np.expm1(np.log1p(values[expected.labels_ == 0, 0]).mean())
    assert pd.read_csv(shell / "t.csv")["center_a"][0] == pytest.approx(centre)
    assert shell("predict m", table).labels == fitted.labels


def test_named_columns_are_divided(shell):
    path = FIXTURES / "z-other-unit.csv"
    report = shell.report(f"cluster {path} --eps 0.3 --scale z=130")
    assert (report["clusters"], report["noise"], report["scale"]) == (2, 0, "z=130")
    table = table_of("x,y,z", "0,0,0", "0,60,0", "0,60,130", "0,60,261", "1.1,0,0")
    assert shell("cluster --eps 1 -m 2 --scale z=130 --scale y=60 --save-model m", table).labels == [0, 0, 0, -1, -1]
    assert shell("predict m", table).labels == [0, 0, 0, -1, -1]


@pytest.mark.parametrize("scale", ["z=0", "t=2", "z=2,Z=3", "standard --scale robust"])
def test_scales_that_are_refused(shell, scale):
    shell.fails(f"cluster --eps 1 --scale {scale}", "x,y,z,t\n1,2,3,4\n", 2, "--scale")


def test_robust_scaling_does_not_depend_on_the_units_of_a_mostly_constant_column(shell):
    for unit in (0.001, 1000):
        table = table_of("a,b", *((row % 2, 0) for row in range(16)), *[(0, unit)] * 2, *[(0, 1.01 * unit)] * 2)
        assert shell("cluster --scale robust --eps 1 -m 2", table).labels == [0] * 16 + [1] * 4
