"""The HTML page in headless Chromium. The `visit` fixture fails a test on any console error or request."""

from itertools import pairwise, product

import pytest
from command import table_of

CELL = "</script><img src=missing.png onerror=alert(1)><!--"
NAME = "<a href='missing.html'>x</a>&amp;"
# Returns the headings in view, or nothing while an edge or a pinned column cuts one.
WHOLE_COLUMNS = """() => {
  const scroller = document.querySelector("#list .scroller");
  const right = scroller.getBoundingClientRect().left + scroller.clientWidth;
  const left = [...scroller.querySelectorAll("th.pinned")].at(-1).getBoundingClientRect().right;
  const box = (header) => header.getBoundingClientRect();
  const others = [...scroller.querySelectorAll("th:not(.pinned, .line)")];
  const seen = others.filter((header) => box(header).right > left + 2 && box(header).left < right - 2);
  const isWhole = seen.every((header) => box(header).left > left - 2 && box(header).right < right + 2);
  return isWhole && seen.map((header) => header.textContent);
}"""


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

    assert (tab.column("cluster"), tab.column("rows")) == (["1", "2", "0"], ["25", "16", "9"])
    tab.page.click("#list th button:text-is('cluster')")
    assert tab.column("cluster") == ["0", "1", "2"]
    tab.page.click("#list th button:text-is('cluster')")
    assert tab.column("rows") == ["16", "25", "9"]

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

    tab.point_at(42, 32)
    tab.page.wait_for_selector("#tooltip:has-text('Cluster 1')")
    tab.page.mouse.down()
    tab.page.mouse.up()
    tab.page.wait_for_selector("#view-title:text-is('Cluster 1')")
    assert tab.texts("#list [aria-current] td")[0] == "1" and tab.ranges()[0][0] < 0
    tab.page.click("#plot .annotation-text-g:has-text('0') rect", force=True)
    tab.until("plot.layout.xaxis.range[1] < 20")
    assert tab.texts("#list [aria-current] td")[0] == "0"


def test_a_long_wide_list_by_keyboard(visit):
    rows = [(10 * row, row % 7, f"name{row}", 1_000_000 + row) for row in range(260)]
    sums = ",".join(f"amount:{function}" for function in ("sum", "mean", "median", "min", "max", "distinct"))
    tab = visit(f"cluster -c x,y --eps 1 -m 1 --aggregate name:top,{sums}", table_of("x,y,name,amount", *rows))
    page, focused = tab.page, "document.activeElement"
    page.focus("#list th:last-child button")
    for key in ("Tab", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    page.wait_for_selector("#view-title:text-is('Cluster 1')")
    assert page.evaluate(f"{focused}.dispatchEvent(new KeyboardEvent('keydown', {{key: 'F5', cancelable: true}}))")
    page.keyboard.press("Tab")
    assert page.evaluate(f"{focused}.textContent") == "Show more (60 left)"
    page.keyboard.press("Enter")
    assert len(tab.column("cluster")) == 260

    page.press("th button:text-is('total amount')", "Enter")
    assert tab.column("total amount")[0] == "1,000,259" and page.evaluate("list.children[1].scrollTop") == 0
    for left in (0, 130, 270, 9999):
        page.evaluate(f"list.children[1].scrollLeft = {left}")
        headings = page.wait_for_function(WHOLE_COLUMNS).json_value()
    assert headings[-1] == "centre y" and tab.texts("#list th.pinned") == ["cluster", "most common name"]
    page.click("#list .sideways")
    assert page.wait_for_function(WHOLE_COLUMNS).json_value()[0] == "rows"
    page.fill("#list input", "NAME25")
    assert tab.column("most common name") == [*(f"name{row}" for row in range(259, 249, -1)), "name25"]

    left, right = tab.ranges()[0]
    page.press("#plot", "ArrowRight")
    page.press("#plot", "+")
    tab.until(f"Math.abs(plot.layout.xaxis.range[0] - {left + 0.45 * (right - left)}) < 1")


def test_the_oddest_rows_are_listed_and_linked_to_the_plot(visit, shell):
    shell("cluster --eps 2 -m 3 --save-model m", table_of("spend,visits", *square(0, 0, 4)))
    rows = table_of("spend,visits,name", *square(0, 0, 4, "usual"), (3, 9, "keen"), (903, 0, "rich"))
    tab = visit("predict m --show name", rows)
    assert [tab.column(heading, "#oddest") for heading in ("row", "outlier score", "reason", "name")] == [
        ["18", "17"],
        ["450", "3"],
        ["spend high", "visits high"],
        ["rich", "keen"],
    ]
    assert tab.ranges()[0][1] < 903
    tab.page.click("#oddest tbody tr")
    tab.until("plot.layout.xaxis.range[1] > 903")
    assert tab.plot("data.findLast(trace => trace.marker).x") == [903] and tab.texts("#view-title") == ["Row 18"]


def test_without_javascript_and_in_print_the_text_and_the_list_are_there(visit):
    name = "می\u200cرود\xa0x"
    rows = [*square(0, 0, 2, name), *((10 * row, 50, "far") for row in range(90))]
    tab = visit("cluster --eps 1.5 -m 3 --aggregate name:top", table_of("x,y,name", *rows), java_script_enabled=False)
    for media in ("screen", "print"):
        tab.page.emulate_media(media=media)
        tops = [tab.page.locator(part).first.bounding_box()["y"] for part in (".warning", "#list td", "#lines dd")]
        assert min(tops) == tops[0] < 150
    assert tab.column("most common name") == [name] and "94 rows from" in tab.texts("#lines dd")[0]


def test_a_row_that_only_leaves_out_shows_its_cluster_alone(visit):
    tab = visit(
        "cluster --eps 1.5 -m 3 --only noise --show name", table_of("x,y,name", *square(0, 0, 3, "a"), (4, 1, "b"))
    )
    tab.point_at(1, 1)
    assert tab.tooltip() == {} and tab.texts("#tooltip strong") == ["Cluster 0"]
    tab.point_at(4, 1)
    tab.page.wait_for_selector("#tooltip dd")
    assert tab.tooltip() == {"row": "10", "x": "4", "y": "1", "name": "b"}


def test_a_map_has_geography_offline_and_a_base_map_on_request(visit):
    places = [(-36.85, 174.76), (-41.29, 174.78), (-43.5, -176.5)]
    rows = [(lat + north / 100, lon + east / 100) for lat, lon in places for north, east in square(0, 0, 2)]
    tab = visit("cluster --eps 5km -m 3", table_of("lat,lon", *rows))
    assert tab.column("where")[:2] == ["near Auckland", "near Wellington"]
    labels, land = tab.texts("#plot .annotation-text"), "plot.layout.shapes.some((shape) => shape.path)"
    assert {"1 · near Wellington", "• Auckland", "200 km"} <= set(labels) and "GeoNames" in "".join(labels)
    assert {"180°", "178°W", "176°E"} <= set(tab.texts(".xtick")) and "40°S" in tab.texts(".ytick")
    tab.until(land)
    tab.page.click("tbody tr")
    tab.until(f"plot.layout.xaxis.range[1] < 175 && plot.layout.shapes && !{land}")  # too close for the coast
    tab.page.click("#reset")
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
    assert all(url.startswith("https://tiles.openfreemap.org/") for url in tab.requests)
    tab.requests.clear()


def test_a_cluster_across_the_antimeridian_is_shown_whole(visit):
    rows = [(0, 179.9), (0.1, 179.95), (0, -179.9), *((10, lon) for lon in range(-150, 180, 30))]
    tab = visit("cluster --eps 50km -m 3", table_of("lat,lon", *rows))
    tab.page.click("tbody tr")
    tab.until("Math.abs(plot.layout.xaxis.range[0]) > 170")
    left, right = tab.ranges()[0]
    assert sum(left < x < right for x in tab.plot("data.filter(t => t.customdata).flatMap(t => t.x)")) == 3
    outline = tab.plot("data.find(trace => trace.mode === 'lines').x")
    assert {180, -180} & set(outline) and not {(180, 180), (-180, -180)} & set(pairwise(outline))


def test_points_in_space_turn_and_can_be_seen_from_above(visit):
    tab = visit("cluster --eps 1.5 -m 3", table_of("x,y,z", *square(0, 0, 4, 0), *square(9, 9, 4, 5)))
    assert tab.plot("data.map(trace => trace.type + trace.z[0])") == ["scatter3d0", "scatter3d5"]
    assert tab.column("bottom z") == tab.column("top z") == ["0", "5"]
    eye = tab.plot("layout.scene.camera.eye.x")
    tab.page.mouse.move(300, 400)
    tab.page.mouse.down()
    tab.page.mouse.move(450, 400, steps=3)
    tab.page.mouse.up()
    tab.until(f"Math.abs(plot.layout.scene.camera.eye.x - ({eye})) > 0.1")
    tab.page.click("#fromAbove")
    tab.until("plot.data?.[0].type === 'scattergl'")


def test_a_3d_dot_is_selected_by_a_press_that_ends_where_it_began_or_by_a_tap(visit):
    # The rows fill the view, so its middle is on a dot.
    rows = [(x, y, z) for x, y in square(0, 0, 14) for z in range(14)]
    tab = visit("cluster --eps 1.5 -m 3", table_of("x,y,z", *rows), width=600, has_touch=True)
    page, box = tab.page, tab.page.locator("#plot").bounding_box()
    x, y = box["x"] + box["width"] / 2 - 30, box["y"] + box["height"] / 2
    page.touchscreen.tap(x, y)
    page.wait_for_selector("#view-title:text-is('Cluster 0')")
    page.click("#reset")
    page.wait_for_selector("#view-title:text-is('All clusters')")
    tab.wait_for_frames()

    tab.record_events("plotly_click", "plotly_relayouting")
    page.mouse.move(x, y)
    page.mouse.down()
    tab.until("events.plotly_click")
    page.mouse.move(x + 20, y, steps=2)
    page.mouse.up()
    tab.until("events.plotly_relayouting")
    tab.wait_for_frames()
    assert tab.texts("#view-title") == ["All clusters"]

    page.mouse.down()
    tab.wait_for_frames()
    assert tab.texts("#view-title") == ["All clusters"]
    page.mouse.move(x + 22, y)  # a hand slips
    page.mouse.up()
    page.wait_for_selector("#view-title:text-is('Cluster 0')")


@pytest.mark.parametrize(("header", "widest"), [("lat,lon", 600), ("x,y", 60)])
def test_zooming_out_has_a_limit(visit, header, widest):
    tab = visit("cluster --eps 2 -m 3 --metric euclidean", table_of(header, *square(0, 0, 3), *square(9, 9, 3)))
    width = "plot.layout.xaxis.range[1] - plot.layout.xaxis.range[0]"
    tab.point_at(5, 5)
    tab.record_events("plotly_relayout")
    # In one go, as a touchpad sends them: each widens the view by a tenth.
    wheel = "new WheelEvent('wheel', {deltaY: 100, clientX: 300, clientY: 400})"
    tab.page.locator("#plot .nsewdrag").evaluate(
        f"area => {{ for (let n = 0; n < 50; n++) area.dispatchEvent({wheel}) }}"
    )
    tab.until(f"events.plotly_relayout && {widest / 2} < {width} && {width} < {widest}")
    for key in "---+":
        tab.page.press("#plot", key)
    tab.until(f"{widest / 4} < {width} && {width} < {widest / 2}")


def test_the_filter_searches_the_rows_and_a_cluster_lists_them_in_full(visit):
    story = "It was raining. " * 30 + "Then my card got STOLEN in Tromsø"
    texts = ["hello", "hello", "Café bill of 12500", story, "hello"]
    rows = [
        *((x, 0.123456789, text) for x, text in enumerate(texts)),
        *[(50, 0, "a new card")] * 1200,
        *[(90, 0, "stolen phone")] * 3,
    ]
    tab = visit("cluster --eps 1.5 -m 2 --show text", table_of("x,y,text", *rows))
    page = tab.page
    assert "1,200 rows here" in tab.texts("#plot .annotation-text")
    tab.point_at(50, 0)
    page.wait_for_selector("#tooltip:has-text('One of 1,200 rows at this position')")
    cases = {"card": "10", "tromso": "0", "CAFE 12,500": "0", "1200": "1", "phone card": "", "stolen  card": "0"}
    for words, clusters in cases.items():
        page.fill("#list input", words)
        assert tab.column("cluster") == list(clusters)
        assert tab.texts("#list .found")[0].startswith("Filtered by" if clusters else "Nothing here matches")

    page.press("#list tbody tr", "Enter")
    assert tab.column("text", "#members") == [story] and tab.column("y", "#members") == ["0.1235"]
    page.emulate_media(media="print")
    assert "1 of 3" in page.inner_text("#list .note")
    page.emulate_media(media="screen")
    page.fill("#list input", "")
    assert tab.column("row", "#members") == ["3", "2", "4", "1", "5"]
    page.focus("#members th:last-child button")
    for key in ("Tab", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    page.wait_for_selector("#view-title:text-is('Row 2')")
    page.click("#members button:text-is('Close')")
    page.wait_for_selector("#members", state="hidden")


def test_a_comparison_on_a_phone_keeps_its_frame_and_forgets_the_cluster(visit, shell):
    shell.write("in.csv", table_of("x,y", *square(0, 0, 4), *square(9, 5, 4)))
    tab = visit("compare in.csv --method dbscan,kmeans --eps 1.5,30 --n-clusters 2", width=375)
    page, right = tab.page, tab.ranges()[0][1]
    assert {"eps", "DBCV", "clusters"} <= set(page.wait_for_function(WHOLE_COLUMNS).json_value())
    page.click("#plot .annotation-text-g:has-text('1') rect", force=True)
    tab.until("plot.data.some(trace => trace.marker.opacity < 0.5)")
    for run in (3, 1, 3, 2):
        page.click(f"#list tbody tr:nth-child({run})")
        page.wait_for_selector(f"#view-title:has-text('{run}. ')")
    tab.until(
        f"plot.data.length === 1 && plot.data[0].marker.opacity > 0.5 && plot.layout.xaxis.range[1] < {right} + 0.1"
    )
    page.click("#viewer .copy")
    page.press("#list input", "Control+v")
    assert page.input_value("#list input") == tab.texts("#view-command")[0]


def test_a_comparison_shows_the_run_that_is_chosen_and_its_command(visit, shell):
    shell.write("in.csv", table_of("x,y,kind", *square(0, 0, 5, "a"), *square(20, 0, 5, "b")))
    tab = visit(f"compare in.csv --n-clusters {','.join(map(str, range(2, 40)))} --truth kind")
    assert "2 clusters" in tab.texts("#view-title")[0] and "K-Means" in tab.texts("#cards h2")[0]
    assert "V-measure" in tab.texts("th") and "V-measure" in tab.texts("#glossary dt")
    assert tab.page.evaluate("document.querySelector('.chart').data[0].hovertemplate").startswith("clusters: ")
    tab.page.click("tbody tr:last-child")
    tab.page.wait_for_selector("#view-title:has-text('39 clusters')")
    shell.bash(tab.texts("#view-command")[0] + " -o again.csv")
    labels = [line.split(",")[-1] for line in (shell / "again.csv").read_text().splitlines()[1:]]
    assert labels == tab.page.evaluate("JSON.parse(contents.textContent).view.layers.at(-1).numbers.map(String)")


def test_a_branch_of_the_tree_selects_its_cluster_and_log_columns_have_log_axes(visit):
    rows = table_of("spend,visits", *square(10, 10, 3), *square(5000, 2000, 5))
    tab = visit("cluster --method hdbscan --min-cluster-size 8 --scale log", rows)
    assert tab.texts("#plot .xtick") == ["10", "100", "1,000"]
    area = tab.page.locator(".chart .nsewdrag")
    box = area.bounding_box()
    area.click(position={"x": 0.25 * box["width"], "y": 0.6 * box["height"]}, force=True)
    tab.page.wait_for_selector("#view-title:text-is('Cluster 1')")
    assert "Click one" in tab.texts("#cards .note")[0]


def test_times_have_a_time_axis(visit):
    tab = visit(
        "cluster -c seen --eps 2d -m 2",
        table_of("seen", *((f"2024-{day}",) for day in ("01-20", "01-21", "06-10", "06-12"))),
    )
    assert tab.texts("#plot .xtick") == [f"2024-0{month}" for month in range(2, 7)]
    assert tab.column("duration") == ["1 d", "2 d"]
    tab.page.click("#list tbody tr")
    tab.until("plot.layout.xaxis.range[1] - plot.layout.xaxis.range[0] < 5")


def test_on_a_phone_a_swipe_scrolls_and_a_pinch_zooms(visit):
    rows = table_of("x,y", *square(0, 0, 3), *square(9, 9, 3))
    tab = visit("cluster --eps 1.5 -m 3", rows, width=375, is_mobile=True, has_touch=True)
    assert tab.page.evaluate("document.documentElement.scrollWidth") == 375
    assert min(button.bounding_box()["height"] for button in tab.page.locator("button:visible").all()) >= 44
    left, right = tab.ranges()[0]
    tab.touch(*([(190 - gap, 450), (190 + gap, 450)] for gap in (30, 45, 60)))
    tab.until(f"Math.abs(plot.layout.xaxis.range[1] - plot.layout.xaxis.range[0] - {(right - left) / 2}) < 0.3")
    zoomed = tab.ranges()
    tab.touch(*([(190, y)] for y in range(550, 300, -50)))
    tab.page.wait_for_function("scrollY > 50")
    assert tab.ranges() == zoomed

    tab.page.evaluate("dispatchEvent(new Event('beforeprint'))")
    tab.page.emulate_media(media="print")
    assert tab.page.locator("#plot").bounding_box()["height"] > 200


@pytest.mark.parametrize(
    ("line", "stdin", "card"),
    [("kdist sample_data/towns.csv --eps 20km", "", "Clusters at each eps"), ("cluster --eps 1", "x,y\n", "Summary")],
)
def test_pages_with_no_scatter_plot_fit_a_phone(visit, line, stdin, card):
    tab = visit(line, stdin, width=375)
    assert card in tab.texts("#cards h2") and tab.page.evaluate("document.documentElement.scrollWidth") == 375
