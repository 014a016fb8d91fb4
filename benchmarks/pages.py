"""The HTML page of a million rows: its size, and how long it takes to write and to open. Needs chromium."""

import shutil
import time
from pathlib import Path

import inputs
import numpy as np
import polars as pl
from measure import DATA, DBSCAN, side_by_side, table
from playwright.sync_api import sync_playwright

ROWS = 1_000_000
EPS = f"--eps {inputs.blob_eps(ROWS)}"
# No graphics card is used, so a reader's browser is quicker.
FLAGS = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND", "--enable-unsafe-swiftshader"]


def many_clusters(rng):
    return inputs.frame(
        (rng.uniform(0, 1000, (ROWS // 10, 2)).repeat(10, axis=0) + rng.random((ROWS, 2)) / 20).round(6)
    )


def wide_rows(rng):
    words = pl.Series([rng.bytes(8).hex() for _ in range(1000)])
    texts = {f"text{number}": words.gather(rng.integers(1000, size=ROWS)) for number in range(50)}
    return inputs.blob_frame(ROWS, rng).with_columns(**texts)


def places(rng):
    x, y = (inputs.blob_frame(ROWS, rng)[name].to_numpy() for name in "xy")
    return pl.DataFrame({"lat": (50 * y / np.ptp(y)).round(6), "lon": (100 * x / np.ptp(x)).round(6)})


def opened(browser):
    """Returns the seconds until the page is drawn and on the screen."""
    page = browser.new_page()
    started = time.perf_counter()
    page.goto((DATA / "ours.html").resolve().as_uri())
    page.wait_for_selector("body[data-ready]")
    page.screenshot()
    seconds = time.perf_counter() - started
    page.close()
    return seconds


def run():
    cases = {
        "2-D blobs": f"{inputs.blobs(ROWS)} {EPS}",
        "places": f"{inputs.saved('places.csv', places)} --eps 5km",
        "3-D blobs": f"{inputs.blobs(ROWS, dims=3)} --eps 0.3",
        "100,000 small clusters": f"{inputs.saved('many-clusters.csv', many_clusters)} --eps 0.1",
        "50 more columns of text": f"{inputs.saved('wide-text.parquet', wide_rows)} {EPS}",
    }

    def measured(name, arguments):
        command = f"{DBSCAN} cluster {arguments} -q -o ours{Path(arguments.split()[0]).suffix}"
        runs = side_by_side(command, f"{command} --plot ours.png", f"{command} --plot ours.html", budget=2)
        megabytes = (DATA / "ours.html").stat().st_size / 1e6
        return name, *(run.seconds for run in runs), megabytes, min(opened(browser) for _ in range(2))

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        header = ["1M rows", "no plot (s)", "PNG (s)", "page (s)", "page (MB)", "opens in (s)"]
        table(header, (measured(*case) for case in cases.items()))
