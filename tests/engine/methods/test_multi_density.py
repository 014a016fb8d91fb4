from hypothesis import given
from problems import cloud_of, problems
from searches import outcome, searches

from dbscan_cli.engine.methods.multi_density import multi_density


@given(problems())
def test_multi_density_equals_the_oracle(problem):
    problem.min_samples += 3
    expected = problem.multi_density()
    for search in searches(cloud_of(problem)):
        assert outcome(multi_density(search, float(problem.eps), problem.min_samples)[0]) == expected
