"""--track, outlier scores and predict: what they add to a plain run, and how well ids last."""

import json
import os
import shlex
import subprocess

import inputs
import numpy as np
import polars as pl
from measure import DATA, DBSCAN, side_by_side, table

_NIGHTS = 365


def run():
    rows = 1_000_000
    name, lines = inputs.blobs(rows), []
    for label, eps in (("usual eps", inputs.blob_eps(rows)), ("mostly noise", inputs.blob_eps(rows) / 5)):
        (DATA / "nightly.model").unlink(missing_ok=True)
        plain = f"{DBSCAN} cluster {name} --eps {eps} -q -o ours.csv"
        options = ["--track nightly.model", "--add outlier", "--assign-noise", "--add outlier,reason"]
        subprocess.run(f"{plain} {options[0]}", shell=True, check=True, cwd=DATA, capture_output=True)
        base, *others = side_by_side(plain, *(f"{plain} {option}" for option in options))
        lines.append([f"1M rows, {label}", base.seconds, *(f"{run.seconds / base.seconds:.2f}x" for run in others)])
    table(["Input", "Plain (s)", *options], lines)


def run_year():
    """DBSCAN_EARTHQUAKES names a CSV with Latitude and Longitude, in order of time. Half of it is the window."""
    events = pl.read_csv(os.environ["DBSCAN_EARTHQUAKES"], columns=["Latitude", "Longitude"]).with_row_index("event")
    window, rng, model = len(events) // 2, np.random.default_rng(0), DATA / "year.model"
    model.unlink(missing_ok=True)
    line = f"{DBSCAN} cluster --eps 50km --track {shlex.quote(str(model))} -q --report year.json"
    before, kept, sizes, retired = None, [], [], set()
    for start in np.linspace(0, len(events) - window, _NIGHTS + 1).astype(int):
        night = events[start : start + window][rng.permutation(window)].write_csv().encode()
        output = subprocess.run(line, shell=True, check=True, input=night, capture_output=True, cwd=DATA).stdout
        now = pl.read_csv(output).filter(pl.col("cluster") >= 0).select("event", "cluster")
        assert not retired & set(now["cluster"])
        retired |= set(json.loads((DATA / "year.json").read_text())["changes"]["gone"])
        sizes.append(model.stat().st_size)
        if before is not None:
            kept.append(_share_kept(before, now))
        before = now
    header = ["Nights", "Window (rows)", "Ids kept, worst night", "Mean", "File, first night (bytes)", "Largest"]
    table(header, [[_NIGHTS, window, f"{min(kept):.2%}", f"{np.mean(kept):.2%}", sizes[0], max(sizes)]])


def _share_kept(before, now):
    """Of the clusters with most of their rows in one cluster of the next night, the share that have its id."""
    pairs = before.with_columns(size=pl.len().over("cluster")).join(now, on="event", suffix="_now")
    lasting = pairs.group_by("cluster", "cluster_now", "size").len().filter(2 * pl.col("len") > pl.col("size"))
    return (lasting["cluster"] == lasting["cluster_now"]).mean()
