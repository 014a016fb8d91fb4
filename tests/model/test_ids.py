"""The ids of tracked runs, against the rule as the manual states it."""

import io
import random
from collections import Counter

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

    def run(self, xs):
        options = ClusterOptions(*option_groups(self.keywords, *CLUSTER_GROUPS), tracks=True)
        track = Track("m", load_model(Source(self.path), "")) if self.path.exists() else None
        with collecting_warnings():
            result = cluster_rows(frame_for(pa.table({"x": pa.array(xs, pa.float64())})).table(), options, track=track)
        save_model(file := io.BytesIO(), result.model())
        self.path.write_bytes(file.getvalue())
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


def by_falling_overlap(clusters, runs):
    overlap = Counter()
    for ids in runs:
        for number, cluster in enumerate(clusters):
            for x in cluster:
                near = [ids[other] for other in (x, x - 1, x + 1) if other in ids]
                overlap.update((id_, number) for id_ in near[:1])
    return sorted(overlap, key=lambda pair: (-overlap[pair], pair))


@settings(max_examples=25)
@given(st.integers(0, 2**32))
def test_ids_follow_the_largest_overlap_with_the_last_run_and_then_with_sleeping_clusters(path, seed):
    rng, nights, earlier, used = random.Random(seed), Nights(path, eps=1, min_samples=1), {}, set()
    asleep = []  # for each run, the ids that it lost, by x
    for _ in range(6):
        share = rng.choice([0, 0.3, 0.6, 0.8, 0.8, 0.95])
        xs = rng.sample(range(40), round(40 * share))
        ids, changes = nights.run(xs)

        clusters, matched, successor, predecessor = stretches(xs), {}, {}, {}
        for id_, number in by_falling_overlap(clusters, [earlier]):
            successor.setdefault(id_, ids[clusters[number][0]])
            predecessor.setdefault(ids[clusters[number][0]], id_)
        for id_, number in by_falling_overlap(clusters, [earlier]) + by_falling_overlap(clusters, asleep):
            if number not in matched and id_ not in matched.values():
                matched[number] = id_
        for number, cluster in enumerate(clusters):
            (id_,) = {ids[x] for x in cluster}
            assert id_ == matched[number] if number in matched else id_ not in used
        now, before = set(ids.values()), set(earlier.values())
        assert len(now) == len(clusters)

        def shared(partners):
            wholes = sorted(whole for whole, count in Counter(partners.values()).items() if count > 1)
            return [([whole], sorted(part for part in partners if partners[part] == whole)) for whole in wholes]

        assert changes == {
            "new": sorted(now - used),
            "returned": sorted(now & used - before),
            "gone": sorted(before - now),
            "merged": [{"from": parts, "to": whole} for whole, parts in shared(successor)],
            "split": [{"from": whole, "to": parts} for whole, parts in shared(predecessor)],
        }
        asleep = [{x: id_ for x, id_ in run.items() if id_ not in now} for run in [*asleep, earlier]]
        earlier, used = ids, used | now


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
    assert nights.run([20, 1]) == ({20: 2, 1: 1}, nothing | {"returned": [2], "gone": [3]})
    assert nights.run([]) == ({}, nothing | {"gone": [1, 2]})
    assert nights.run([20, 30]) == ({20: 2, 30: 4}, nothing | {"new": [4], "returned": [2]})


@pytest.mark.parametrize(("absences", "id_"), [(30, 1), (31, 2)])
def test_an_id_sleeps_for_thirty_runs(path, absences, id_):
    nights = Nights(path, eps=1, min_samples=1)
    nights.run([0, 10])
    for _ in range(absences):
        nights.run([0])
    assert nights.run([0, 10])[0] == {0: 0, 10: id_}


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
