"""The HTML page in headless Chromium. The `visit` fixture fails a test on any console error or request."""

from itertools import product

import pytest
from command import table_of

CELL = "</script><img src=missing.png onerror=alert(1)><!--"
NAME = "<a href='missing.html'>x</a>&amp;"


def square(x, y, side, *cells):
    return [(x + across, y + up, *cells) for across, up in product(range(side), repeat=2)]


def test_hover_the_list_and_zoom_with_markup_in_every_text(visit, shell):
    rows = [*square(0, 0, 3, "a"), *square(40, 30, 5, "b"), *square(80, 0, 4, "c"), (20, 15, CELL)]
    shell.write("<b>.csv", table_of(f"{NAME},y,<i>note", *rows))
    tab = visit("cluster '<b>.csv' --eps 1.5 -m 3 -c 1,2 --show 3")
    assert tab.texts("h1") == ["<b>.csv"] and "cluster '<b>.csv' --eps 1.5" in tab.texts("#command")[0]
    assert tab.texts(".xtitle") == [NAME] and tab.texts("#facts strong") == ["51", "3", "1"]

    tab.point_at(20, 15)
    assert tab.tooltip() == {"row": "51", NAME: "20", "y": "15", "<i>note": CELL}
    assert tab.texts("#tooltip strong") == ["Noise"] and not tab.texts("img, b, i, a[href*=missing]")

    outlined = "plot.data.filter(trace => trace.mode === 'lines').length"
    tab.until(f"{outlined} === 3")
    tab.page.click("#outlines")
    tab.until(f"{outlined} === 0")

    assert (tab.column(1), tab.column(2)) == (["1", "2", "0"], ["25", "16", "9"])
    tab.page.click("th button:text-is('cluster')")
    assert tab.column(1) == ["0", "1", "2"]
    tab.page.click("th button:text-is('cluster')")
    assert tab.column(2) == ["16", "25", "9"]

    tab.page.click("tbody tr:first-child")
    tab.until("plot.layout.xaxis.range[0] > 60")
    (left, right), (bottom, top) = tab.ranges()
    assert left < 80 and 83 < right < 100 and bottom < 0 and 3 < top < 20
    tab.point_at(81, 2)
    assert tab.tooltip()["<i>note"] == "c" and tab.texts("#tooltip strong") == ["Cluster 2, core"]
    tab.page.mouse.wheel(0, -300)
    tab.until(f"plot.layout.xaxis.range[0] > {left}")
    tab.page.click("#reset")
    tab.until("plot.layout.xaxis.range[0] < 0")


def test_a_row_that_only_leaves_out_shows_its_cluster_alone(visit):
    tab = visit(
        "cluster --eps 1.5 -m 3 --only noise --show name", table_of("x,y,name", *square(0, 0, 3, "a"), (4, 1, "b"))
    )
    tab.point_at(1, 1)
    assert tab.tooltip() == {} and tab.texts("#tooltip strong") == ["Cluster 0"]
    tab.point_at(4, 1)
    tab.page.wait_for_selector("#tooltip dd")
    assert tab.tooltip() == {"row": "10", "x": "4", "y": "1", "name": "b"}


def test_the_base_map_is_fetched_only_when_asked_for(visit):
    tab = visit("cluster sample_data/towns.csv --eps 50km")
    assert not tab.requests
    tab.page.click("#baseMap")
    tab.page.wait_for_selector("#view-problem:has-text('could not be loaded')")
    tab.until("plot.data?.[0].type === 'scattergl'")
    assert tab.requests and not tab.page.is_checked("#baseMap")
    tab.errors.clear()  # the browser reports the refused request

    tab.answer = {"version": 8, "sources": {}, "layers": [{"id": "land", "type": "background"}]}
    tab.page.click("#baseMap")
    tab.page.wait_for_selector("#view-problem", state="hidden")
    assert tab.plot("data[0].type") == "scattermap" and 170 < tab.plot("layout.map.center.lon") < 190
    assert all(url.startswith("https://basemaps.cartocdn.com/") for url in tab.requests)
    tab.requests.clear()


def test_a_cluster_across_the_antimeridian_is_shown_whole(visit):
    rows = [(0, 179.9), (0.1, 179.95), (0, -179.9), *((10, lon) for lon in range(-150, 180, 30))]
    tab = visit("cluster --eps 50km -m 3", table_of("lat,lon", *rows))
    tab.page.click("tbody tr")
    tab.until("Math.abs(plot.layout.xaxis.range[0]) > 170")
    left, right = tab.ranges()[0]
    assert sum(left < x < right for x in tab.plot("data.filter(t => t.customdata).flatMap(t => t.x)")) == 3


def test_points_in_space_turn_and_can_be_seen_from_above(visit):
    tab = visit("cluster --eps 1.5 -m 3", table_of("x,y,z", *square(0, 0, 4, 0), *square(9, 9, 4, 5)))
    assert tab.plot("data.map(trace => trace.type + trace.z[0])") == ["scatter3d0", "scatter3d5"]
    eye = tab.plot("layout.scene.camera.eye.x")
    tab.page.mouse.move(300, 400)
    tab.page.mouse.down()
    tab.page.mouse.move(450, 400, steps=3)
    tab.page.mouse.up()
    tab.until(f"Math.abs(plot.layout.scene.camera.eye.x - ({eye})) > 0.1")
    tab.page.click("#fromAbove")
    tab.until("plot.data?.[0].type === 'scattergl'")


def test_a_comparison_shows_the_run_that_is_chosen(visit):
    tab = visit("compare sample_data/blobs.csv --n-clusters 2,3,5 --truth label")
    assert "3 clusters" in tab.texts("#view-title")[0] and "K-Means" in tab.texts("#cards h2")[0]
    tab.page.click("tbody tr:last-child")
    tab.until("plot.data.filter(trace => trace.customdata).length === 5")


@pytest.mark.parametrize(
    ("line", "stdin", "card"),
    [
        ("kdist sample_data/towns.csv --eps 20km", "", "Clusters at each eps"),
        ("cluster sample_data/documents.parquet --method hdbscan --metric cosine", "", "Condensed tree"),
        ("cluster --eps 1", "x,y\n", "Summary"),
    ],
)
def test_pages_fit_a_phone(visit, line, stdin, card):
    tab = visit(line, stdin, width=375)
    assert card in tab.texts("#cards h2") and tab.page.evaluate("document.documentElement.scrollWidth") == 375
