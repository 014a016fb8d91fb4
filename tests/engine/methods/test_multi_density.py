import pytest
from hypothesis import given
from problems import cloud_of, problems
from searches import outcome, searches

from dbscan_cli.engine.methods import multi_density as module
from dbscan_cli.engine.methods.multi_density import multi_density


@pytest.fixture(autouse=True)
def always_compiled(monkeypatch):
    """Or the machine's cache would decide which form of the kernel is tested."""
    monkeypatch.setattr(module, "_MOST_INTERPRETED_VALUES", 0)


@given(problems())
def test_multi_density_equals_the_oracle(problem):
    problem.min_samples += 3
    expected = problem.multi_density()
    for search in searches(cloud_of(problem)):
        assert outcome(multi_density(search, float(problem.eps), problem.min_samples)[0]) == expected


def test_a_small_table_needs_no_compile(shell, cold):
    line = "cluster sample_data/densities.csv --method multi-density -m 10"
    result = shell(line, env=cold)
    assert "Compiling" not in result.err and max(result.labels) > 1
