"""What an HTML page holds. These need no browser."""

import sys

import numpy as np
import pytest
from browser import contents_of
from command import table_of

from dbscan_cli.display.geography.atlas import Lines, read_atlas
from dbscan_cli.errors import DataError, printable
from dbscan_cli.runner.options import DisplayOptions


def page_of(shell, line, stdin=b""):
    shell(f"{line} -q -o out.csv --plot page.html", stdin)
    return contents_of(shell / "page.html")


def test_a_large_table_is_sampled_fairly_and_each_row_keeps_its_cells(shell):
    rng, count = np.random.default_rng(0), 30_000
    x = np.where(np.arange(count) < 0.9 * count, rng.random(count), 1 + 9 * rng.random(count))
    notes = {f"note{number}": [f"{row}<{'é' * 200}" for row in range(count)] for number in range(20)}
    shell.write("wide.parquet", {"x": x, "y": rng.random(count), **notes})
    view = page_of(shell, "cluster wide.parquet --method kmeans --n-clusters 2 --show all")["view"]
    rows = np.array(view["rows"]) - 1
    assert (shell / "page.html").stat().st_size < 25e6 and f"{len(rows):,} of 30,000 rows" in view["note"]
    assert np.mean(x[rows] < 1) == pytest.approx(0.9, abs=0.02)
    assert view["axes"][0] == pytest.approx(x[rows], abs=1e-5)
    assert [int(cell.partition("<")[0]) for cell in view["cells"][2]] == rows.tolist()
    assert len(view["columns"]) == 22


def test_of_very_many_clusters_the_largest_are_listed(shell):
    shell.write("many.parquet", {"x": [*range(0, 30_000, 10), 29_990], "y": [0] * 3001})
    listed = page_of(shell, "cluster many.parquet --eps 1 -m 1 -c x,y")["list"]
    assert "largest 2,000 of 3,000 are listed, sorted" in listed["note"] and listed["numbers"][0] == 2999


def columns_of(listing):
    return {column["name"]: column["cells"] for column in listing["columns"]}


def test_a_sample_keeps_the_oddest_rows_and_every_listed_cluster(shell):
    x = np.concatenate([np.arange(200_000) / 1e4, np.repeat(np.arange(30, 330), 2), 400 + 10 * np.arange(20)])
    shell.write("in.parquet", {"x": x, "y": np.zeros(len(x))})
    page = page_of(shell, "cluster in.parquet --eps 0.01 -m 2 --add outlier")
    view = page["view"]
    assert len(view["rows"]) < 90_000 and set(view["layers"][0]["numbers"]) == set(range(-1, 301))
    assert [view["axes"][0][dot] for dot in page["oddest"]["dots"]] == list(range(590, 390, -10))


def test_a_sample_has_the_most_typical_rows_in_full_and_true_counts(shell):
    x = np.append(np.arange(-50_000, 50_001) / 1000, [200] * 515)
    shell.write("in.parquet", {"x": x, "y": np.zeros(len(x)), "text": ["word " * 30] * len(x)})
    view = page_of(shell, "cluster in.parquet --eps 0.01 -m 2 --show text")["view"]
    typical = [dot for dot in view["typical"] if view["layers"][0]["numbers"][dot] == 0]
    assert len(view["rows"]) < 90_000 and sorted(view["rows"][dot] for dot in typical[:19]) == [*range(49_992, 50_011)]
    assert view["cells"][2][typical[0]] == "word " * 30 and view["cells"][2][typical[-1]] == "word " * 20 + "..."
    assert set(view["counts"]) == {1, 515}


def test_a_map_has_the_whole_coast_near_its_rows_and_a_coarse_one_elsewhere(shell):
    land = page_of(shell, "cluster --eps 1km -m 1", table_of("lat,lon", (-17, 179.5), (-16, -179.5)))["view"]["atlas"][
        "land"
    ]
    kept, whole = Lines(np.array(land["steps"]), land["sizes"]).vertices(), read_atlas().land.vertices()
    near_fiji = [own[(np.abs(own[:, 0]) > 178) & (np.abs(own[:, 1] + 17) < 2)].tolist() for own in (kept, whole)]
    assert near_fiji[0] == near_fiji[1] != [] and sum(land["sizes"]) == len(kept) < len(whole) / 2


def test_stops_are_called_stops(shell):
    rows = table_of("x,y,t", *((0, 0, minute) for minute in range(5)), (50, 50, 6))
    page = page_of(shell, "cluster --method stops --eps 1 --time t --min-duration 3", rows)
    assert page["facts"][1] == ["1", "stop"] and page["list"]["title"] == "Stops" and "cluster" not in page["subtitle"]


def test_an_aggregate_of_the_height_is_the_only_top(shell):
    rows = table_of("x,y,z", (0, 0, 0), (0, 0, 1), (0, 0, 9))
    listed = columns_of(page_of(shell, "cluster --eps 1 -m 2 --assign-noise --aggregate z:max", rows)["list"])
    assert listed["highest z"] == ["9"] and "top z" not in listed


def test_times_have_one_zone_and_durations_have_units(shell):
    rows = table_of("x,y,seen", (0, 0, "2024-03-01T09:00:00+02:00"), (0, 0, "2024-03-01T04:05:00-05:00"))
    page = page_of(shell, "cluster --eps 1 -m 2 --time seen --time-eps 1d", rows)
    listed, times = columns_of(page["list"]), ["2024-03-01 07:00:00 UTC", "2024-03-01 09:05:00 UTC"]
    assert listed["start"] + listed["end"] == page["view"]["cells"][2] == times and listed["duration"] == ["2 h 5 min"]


def test_a_cluster_far_from_any_town_gets_a_distance_and_a_direction(shell):
    # Honolulu is at 21.307 N, 157.858 W, and Reykjavík at 64.135 N, 21.895 W.
    page = page_of(shell, "cluster --eps 1km -m 1", table_of("lat,lon", (12.307, -157.858), (64.14, -21.9)))
    assert columns_of(page["list"])["where"] == ["1,001 km S of Honolulu, United States", "near Reykjavík, Iceland"]


def test_only_harmful_characters_are_escaped():
    assert printable("a\xa0b\u200cc\u3000") == "a\xa0b\u200cc\u3000"
    assert printable("\x1b\x9b\u202e\u2066\u2028\n") == r"\x1b\x9b\u202e\u2066\u2028\n"


def test_predict_with_a_skipped_row_and_a_cluster_that_gets_none(shell):
    shell("cluster --eps 1 -m 2 --save-model m", table_of("x,y", (0, 0), (0, 1), (9, 9), (9, 8)))
    rows = b"x,y,name\n,1,skipped\n9,9,caf\xe9\n50,50,far\n"
    page = page_of(shell, "predict m --on-invalid skip --add size --show name", rows)
    view = page["view"]
    assert (view["rows"], view["layers"][0]["numbers"], page["list"]["numbers"]) == ([2, 3], [1, -1], [1])
    assert view["columns"] == ["x", "y", "name", "cluster_size"] and view["cells"][2] == ["caf\\xe9", "far"]


def test_lasting_ids_keep_their_numbers_and_colours(shell):
    first, second = [(0, 0), (0, 1)], [(9, 9), (9, 8), (8, 9)]
    before = page_of(shell, "cluster --eps 1 -m 2 --track m", table_of("x,y", *first, *second))
    after = page_of(shell, "cluster -m 2 --track m --assign-noise", table_of("x,y", *second, (9, 20)))
    assert (after["list"]["numbers"], after["list"]["colours"]) == ([1], before["list"]["colours"][:1])
    assert after["view"]["layers"][0]["numbers"] == [1] * 4


def test_assigned_rows_are_shown_in_their_clusters(shell):
    rows = table_of("x,y", (0, 0), (0, 1), (9, 9), (9, 8), (9, 20), (0, -5))
    page = page_of(shell, "cluster --eps 1 -m 2 --assign-noise", rows)
    view = page["view"]
    assert view["layers"][0]["numbers"] == [0, 0, 1, 1, 1, 0] and page["facts"][-1] == ["2", "assigned (33.3%)"]
    assert [view["roles"][code] for code in view["layers"][0]["roles"]] == ["core"] * 4 + ["assigned"] * 2
    assert "2 clusters, 2 rows assigned to the nearest" in shell("cluster --eps 1 -m 2 --assign-noise", rows).err


def tags_of(page):
    return [tag["text"] for tag in page["view"]["layers"][0]["tags"]]


@pytest.mark.parametrize("command", ["cluster --method manifold", "predict m", "compare --method manifold,kmeans"])
def test_the_manifold_method_is_drawn_as_separate_islands(shell, command):
    rng, truth = np.random.default_rng(0), np.repeat(np.arange(12), 30)
    vectors = 9 * np.eye(12)[truth] + rng.normal(size=(360, 12))  # no two principal components separate these
    shell.write("in.parquet", {f"f{axis}": values for axis, values in enumerate(vectors.T)})
    shell("cluster in.parquet --method manifold --save-model m -o out.csv")
    view = page_of(shell, f"{command} in.parquet")["view"]
    positions = np.array(view["axes"]).T
    nearest = np.linalg.norm(positions[:, None] - positions, axis=2).argsort(axis=1)[:, 1]
    assert view["kinds"] == ["layout"] * 2 and np.mean(truth[nearest] == truth) > 0.98


def test_a_few_distant_clusters_are_counted_and_left_outside_the_frame(shell):
    rows = [*((40 + step / 500, 116 + step % 7 / 50) for step in range(95)), *[(22, 113)] * 5]
    view = page_of(shell, "cluster --eps 100m -m 1", table_of("lat,lon", *rows))["view"]
    assert view["box"][1][0] > 39.9 and "5 rows lie outside the frame, with 1 of the clusters" in view["note"]


def test_one_column_is_stacked_with_the_clusters_on_top(shell):
    view = page_of(shell, "cluster --eps 0.1 -m 3", table_of("x", (0,), (0,), (0,), (1,), (9,), (9.5,), (1e6,)))["view"]
    assert view["axes"][1] == [2, 3, 4, 1, 1, 2, 1]


def test_clusters_in_space_and_time_are_named_by_their_start(shell):
    rows = table_of("x,y,day", *[(0, 0, "2024-03-01")] * 3, *[(9, 9, "2024-05-02")] * 2)
    line = "cluster --eps 1 -m 2 --time day --time-eps 1d"
    assert tags_of(page_of(shell, line, rows)) == ["0 · from 2024-03-01", "1 · from 2024-05-02"]
    assert tags_of(page_of(shell, f"{line} --only noise", rows)) == ["0", "1"]
    assert "from 2024-05-02" in shell(line, rows).err


def test_clusters_with_the_same_name_get_their_traits(shell):
    rows = table_of("age,spend,plan", *[(20, 5, "pro")] * 3, *[(60, 5, "pro")] * 3, (40, 5, "free"))
    page = page_of(shell, "cluster --eps 1 -m 1 --aggregate plan:typical", rows)
    assert tags_of(page) == ["0 · age low; pro", "1 · age high; pro", "2 · free"]


def test_the_summary_says_what_was_left_out_only_if_it_chose_the_columns(shell):
    rows = table_of("a,b,note", (0, 0, "p"), (0, 1, "q"))
    assert "Left out  note" in shell("cluster --eps 1", rows).err
    assert "Left out" not in shell("cluster --eps 1 -c a,b", rows).err


def test_an_eps_of_many_seconds_is_also_given_in_larger_units(shell):
    summary = shell("cluster -c at --eps 7300s", table_of("at", ("2024-03-01 10:00:00",))).err
    assert "eps 7300s or about 2 h 2 min" in summary


def test_the_sky_gets_no_base_map(shell):
    view = page_of(shell, "cluster --eps 1deg -m 2", table_of("ra,dec", (10.5, 5), (10.6, 5), (50, 20)))["view"]
    assert view["isMap"] and view["atlas"] is None


def test_a_missing_extra_is_refused_with_the_options(monkeypatch):
    monkeypatch.setitem(sys.modules, "plotly", None)
    DisplayOptions(plot="picture.png").check()
    with pytest.raises(DataError, match=r"pip install '\.\[html\]'"):
        DisplayOptions(plot="page.html").check()
