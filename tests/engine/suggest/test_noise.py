"""`eps_for_noise` returns the smallest eps that meets the share of noise."""

import math
import random
from fractions import Fraction

import numpy as np
import pytest
from oracle import distance_at
from problems import cloud_of, indexes, random_problem

from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods.dbscan import DBSCAN, Border
from dbscan_cli.engine.suggest import noise
from dbscan_cli.engine.suggest.noise import eps_for_noise
from dbscan_cli.errors import DataError, UsageError
from dbscan_cli.pipeline.suggestion import choose_for_noise


def smallest_eps(problem, share, border_is_noise):
    """By the definition: tries each distance at which a row stops being noise."""
    cores = problem.k_distances()
    reaches = cores
    if not border_is_noise:
        reaches = [
            min(max(distance_at(problem.metric, value), cores[other]) for other, value in row.items())
            for row in problem.separations
        ]
    for eps in sorted({0, *reaches} - {math.inf}):
        if problem.weigh(row for row in problem.rows if reaches[row] > eps) <= share * problem.weigh(problem.rows):
            return eps
    return None


@pytest.fixture
def brackets(monkeypatch):
    """Records each use of a bracket."""
    calls, original = [], noise._reaches_between
    monkeypatch.setattr(noise, "_reaches_between", lambda *args: calls.append(args) or original(*args))
    return calls


@pytest.mark.parametrize("sample_rows", [noise.SAMPLE_ROWS, 15])
def test_it_agrees_with_the_oracle_and_with_dbscan(monkeypatch, brackets, sample_rows):
    monkeypatch.setattr(noise, "SAMPLE_ROWS", sample_rows)
    for seed in range(200):
        problem, rng = random_problem(seed, most_rows=60), random.Random(seed)
        share, border = Fraction(rng.choice([0, 1, 10, 25, 50, 90]), 100), rng.choice(list(Border))
        index = indexes(cloud_of(problem))[seed % 2]
        eps = eps_for_noise(index, problem.min_samples, share, border is Border.NOISE)
        expected = smallest_eps(problem, share, border is Border.NOISE)
        assert eps == (None if expected is None else pytest.approx(expected, rel=1e-5, abs=1e-7)), seed
        if not expected:
            continue
        for tried, meets_share in ((eps, True), (eps * (1 - 1e-5), False)):
            labels = DBSCAN(eps=tried, min_samples=problem.min_samples, border=border).fit(index).clustering.labels
            found = problem.weigh(np.flatnonzero(labels < 0))
            assert (found <= share * problem.weigh(problem.rows)) == meets_share, seed
    assert len(brackets) > 30 if sample_rows == 15 else not brackets


@pytest.mark.parametrize(("min_samples", "percent"), [(250, 90), (5, 1)])
def test_a_large_table_is_bracketed(brackets, min_samples, percent):
    index = NeighborIndex(Cloud(np.random.default_rng(0).normal(size=(62_000, 2))))
    eps = eps_for_noise(index, min_samples, Fraction(percent, 100))
    at, below = (DBSCAN(eps=e, min_samples=min_samples).fit(index).clustering.noise for e in (eps, eps * (1 - 1e-9)))
    assert brackets and at <= 620 * percent < below


def test_it_is_the_decimal_that_a_user_would_type():
    assert choose_for_noise(NeighborIndex(Cloud(np.array([[0.3], [0.4], [9]]))), "34%", 2) == (0.1, 2)


@pytest.mark.parametrize(
    ("values", "groups", "min_samples", "error", "words"),
    [
        ([], None, 2, DataError, "no valid rows"),
        ([1, 2], None, 1, UsageError, "no row is noise"),
        ([1, 2], None, 3, DataError, "noise at any eps, because the table"),
        ([1, 2, 3], [0, 0, 1], 2, DataError, "their group"),
        ([7, 7, 7], None, 2, DataError, "duplicates"),
    ],
)
def test_without_an_answer_the_error_names_the_cause(values, groups, min_samples, error, words):
    cloud = Cloud(np.array(values, float)[:, None], groups=groups and np.array(groups))
    with pytest.raises(error, match=words):
        choose_for_noise(NeighborIndex(cloud), "10%", min_samples)
