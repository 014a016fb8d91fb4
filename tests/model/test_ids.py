"""The ids of tracked runs, against the rule as the manual states it."""

import io
import random
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dbscan_cli.api.frames import frame_for
from dbscan_cli.api.keywords import CLUSTER_GROUPS, option_groups
from dbscan_cli.diagnostics import collecting_warnings
from dbscan_cli.io.files.sources import Source
from dbscan_cli.model.file import load_model, save_model
from dbscan_cli.pipeline.cluster import ClusterOptions, cluster_rows
from dbscan_cli.pipeline.track import Track


class Nights:
    """Tracked runs in this process, through a real file."""

    def __init__(self, path, **keywords):
        self.path, self.keywords = path, keywords
        path.unlink(missing_ok=True)

    def result(self, columns):
        options = ClusterOptions(*option_groups(self.keywords, *CLUSTER_GROUPS), tracks=True)
        track = Track("m", load_model(Source(self.path), "")) if self.path.exists() else None
        with collecting_warnings():
            result = cluster_rows(frame_for(pa.table(columns)).table(), options, track=track)
        save_model(file := io.BytesIO(), result.model())
        self.path.write_bytes(file.getvalue())
        return result

    def run(self, xs):
        result = self.result({"x": pa.array(xs, pa.float64())})
        return dict(zip(xs, result.labelled.labels.tolist(), strict=True)), result.report["changes"]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("track") / "m"


def stretches(xs):
    """The clusters of whole numbers at eps 1 and min-samples 1."""
    found = []
    for x in sorted(xs):
        if found and x - found[-1][-1] == 1:
            found[-1].append(x)
        else:
            found.append([x])
    return found


def by_falling_overlap(clusters, ids):
    overlap = Counter()
    for number, cluster in enumerate(clusters):
        for x in cluster:
            near = [ids[other] for other in (x, x - 1, x + 1) if other in ids]
            overlap.update((id_, number) for id_ in near[:1])
    return sorted(overlap, key=lambda pair: (-overlap[pair], pair))


@settings(max_examples=40)
@given(st.integers(0, 2**32))
def test_ids_follow_the_largest_overlap_with_the_last_run(path, seed):
    rng, nights = random.Random(seed), Nights(path, eps=1, min_samples=1)
    first, xs = (rng.sample(range(40), rng.choice([0, 12, 24, 32, 32, 38])) for _ in range(2))
    (earlier, _), (ids, changes) = nights.run(first), nights.run(xs)

    clusters, matched, successor, predecessor = stretches(xs), {}, {}, {}
    for id_, number in by_falling_overlap(clusters, earlier):
        successor.setdefault(id_, ids[clusters[number][0]])
        predecessor.setdefault(ids[clusters[number][0]], id_)
        if number not in matched and id_ not in matched.values():
            matched[number] = id_
    now, before = set(ids.values()), set(earlier.values())
    assert len(now) == len(clusters)
    for number, cluster in enumerate(clusters):
        (id_,) = {ids[x] for x in cluster}
        assert id_ == matched[number] if number in matched else id_ not in before

    def shared(partners):
        wholes = sorted(whole for whole, count in Counter(partners.values()).items() if count > 1)
        return [([whole], sorted(part for part in partners if partners[part] == whole)) for whole in wholes]

    assert changes == {
        "new": sorted(now - before),
        "returned": [],
        "gone": sorted(before - now),
        "merged": [{"from": parts, "to": whole} for whole, parts in shared(successor)],
        "split": [{"from": whole, "to": parts} for whole, parts in shared(predecessor)],
    }


def blobs(rng):
    """Returns 400 points: blobs of many sizes, some of which touch, on a background of noise."""
    centres = rng.uniform(0, 10, (8, 2))[rng.choice(8, 300, p=rng.dirichlet(np.full(8, 2)))]
    return np.vstack([rng.normal(centres, 0.25), rng.uniform(0, 10, (100, 2))])


def a_feed(rng, full):
    """Returns no rows, a share of the rows, those on one side of a line, or a few rows of another table."""
    count = rng.choice([12, 20, 40, 120, 250, 370, 395])
    one_side = full[np.argsort(full @ rng.normal(size=2))[:count]]
    feeds = [full[:0], rng.permutation(full)[:count], one_side, rng.permutation(blobs(rng))[:count]]
    return feeds[rng.choice(4, p=[0.1, 0.45, 0.3, 0.15])]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "keywords",
    [
        {"eps": 0.25},
        {"noise": "70%"},
        {"noise": "30%", "scale": "standard"},
        {"method": "hdbscan"},
        {"method": "manifold"},
        {"method": "kmeans", "n_clusters": 5, "n_init": 1},
    ],
    ids=str,
)
def test_the_full_table_gets_its_ids_back_after_any_feeds(path, keywords, seed):
    rng, nights = np.random.default_rng(seed), Nights(path, **keywords)

    def labels_of(points):
        return nights.result({"x": points[:, 0], "y": points[:, 1]}).labelled.labels.tolist()

    full = blobs(rng)
    if seed % 2:
        labels_of(a_feed(rng, full))
    expected = labels_of(full)
    assert len(set(expected)) > 1
    for _ in range(2):
        for _ in range(rng.integers(1, 6)):
            labels_of(a_feed(rng, full))
        assert labels_of(full) == expected


def test_a_merge_a_split_an_empty_night_and_a_return(path):
    nights, nothing = (
        Nights(path, eps=1, min_samples=1),
        {"new": [], "returned": [], "gone": [], "merged": [], "split": []},
    )
    assert nights.run([]) == ({}, nothing)
    assert nights.run([1, 4, 5, 6, 20])[0] == {1: 0, 4: 1, 5: 1, 6: 1, 20: 2}
    ids, changes = nights.run([20, 6, 5, 4, 3, 2, 1])
    assert (ids[1], ids[20]) == (1, 2) and changes == nothing | {"gone": [0], "merged": [{"from": [0, 1], "to": [1]}]}
    ids, changes = nights.run([1, 2, 3, 6])
    assert (ids[1], ids[6]) == (1, 3)
    assert changes == nothing | {"new": [3], "gone": [2], "split": [{"from": [1], "to": [1, 3]}]}
    assert nights.run([20, 1]) == ({20: 2, 1: 0}, nothing | {"returned": [0, 2], "gone": [1, 3]})
    assert nights.run([]) == ({}, nothing | {"gone": [0, 2]})
    assert nights.run([20, 30]) == ({20: 2, 30: 4}, nothing | {"new": [4], "returned": [2]})


@pytest.mark.parametrize(("absences", "id_"), [(30, 1), (31, 2)])
def test_an_id_sleeps_for_thirty_runs(path, absences, id_):
    nights = Nights(path, eps=1, min_samples=1)
    nights.run([0, 10])
    for _ in range(absences):
        nights.run([0])
    assert nights.run([0, 10])[0] == {0: 0, 10: id_}


def test_short_runs_do_not_count_towards_the_thirty(path):
    nights = Nights(path, eps=1, min_samples=1)
    expected = nights.run([0, 10, 20])[0]
    for night in range(32):
        nights.run([10] * (night % 2))
    assert nights.run([20, 10, 0])[0] == expected


def test_a_table_that_shrinks_slowly_keeps_few_runs(path):
    nights = Nights(path, eps=1, min_samples=1)
    for rows in range(100, 80, -1):
        nights.run(list(range(rows)))
    assert [run.model.rows for run in load_model(Source(path), "").sleeping] == [89, 100]


def test_the_file_does_not_grow_when_every_night_has_new_clusters(path):
    nights, sizes = Nights(path, eps=1, min_samples=1), []
    for night in range(45):
        nights.run([0, 10 * night + 10])
        sizes.append(path.stat().st_size)
    assert max(sizes[32:]) < 1.02 * sizes[32]


def test_a_shifted_boundary_is_no_merge(path):
    nights = Nights(path, method="kmeans", n_clusters=2)
    assert nights.run(list(range(20)))[0][19] == 1
    ids, changes = nights.run(list(range(24, 3, -1)))
    assert (ids[4], ids[24]) == (0, 1) and not any(changes.values())
