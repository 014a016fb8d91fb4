"""The speed of `--method stops`: beside trackintel on GeoLife, and for a ship that lies still.

DBSCAN_REAL_DATA names the folder with GeoLife, as in quality.py. DBSCAN_TRACKINTEL_PYTHON, which is optional, names a
Python that has trackintel.
"""

import json
import os
import shlex

import numpy as np
import polars as pl
from inputs import saved
from measure import DATA, DBSCAN, HERE, side_by_side, table
from quality import PHONE_STOPS, find
from sklearn.metrics import adjusted_rand_score

_MONTH = 30 * 86_400_000  # milliseconds


def _command(path, options):
    return f"{DBSCAN} cluster {shlex.quote(str(path))} {options} -q --report - -o ours.csv"


def _method_seconds(run):
    return json.loads(run.output)["seconds"]["cluster"]


def _labels(name, column):
    return pl.read_csv(DATA / name, schema_overrides={column: pl.Int64})[column].fill_null(-1).to_numpy()


def _row(name, run, method_seconds, labels):
    in_stop = labels[labels >= 0]
    return [name, run.seconds, method_seconds, run.megabytes, len(set(in_stop)), len(in_stop)]


def _beside_trackintel(path):
    header = ["GeoLife", "Whole run, s", "Method alone, s", "Peak MB", "Stops", "Rows in stops"]
    commands = [_command(path, PHONE_STOPS)]
    if python := os.environ.get("DBSCAN_TRACKINTEL_PYTHON"):
        commands.append(shlex.join([python, str(HERE / "trackintel_stops.py"), str(path), "theirs.csv"]))
    runs = side_by_side(*commands)
    ours = _labels("ours.csv", "cluster")
    our_row = _row("dbscan", runs[0], _method_seconds(runs[0]), ours)
    if not python:
        table(header, [our_row])
        return
    theirs = _labels("theirs.csv", "staypoint_id")
    table(header, [our_row, _row("trackintel", runs[1], float(runs[1].output), theirs)])
    both = (ours >= 0) & (theirs >= 0)
    agreement = [
        ["Rows that both put in a stop, or neither", f"{np.mean((ours >= 0) == (theirs >= 0)):.1%}"],
        ["trackintel's stop rows that are in our stops", f"{both.sum() / (theirs >= 0).sum():.1%}"],
        ["Our stop rows that are in trackintel's stops", f"{both.sum() / (ours >= 0).sum():.1%}"],
        ["ARI on the rows that both put in a stop", adjusted_rand_score(ours[both], theirs[both])],
    ]
    table(["Agreement", "Result"], agreement)


def _still_ship(rows):
    """Returns the timings for a month of positions that scatter by about 10 m around one berth."""

    def make(rng):
        lat, lon = rng.normal([40.68, -74.03], 1e-4, (rows, 2)).round(6).T
        seen = np.datetime64("2026-01-01", "ms") + np.arange(rows) * (_MONTH // rows)
        return pl.DataFrame({"seen": seen, "lat": lat, "lon": lon})

    path = saved(f"still-ship-{rows}.csv", make)
    (run,) = side_by_side(_command(path, "--method stops --eps 50m --time seen --min-duration 30min"))
    return [rows, run.seconds, _method_seconds(run), run.megabytes, json.loads(run.output)["clusters"]]


def run():
    DATA.mkdir(parents=True, exist_ok=True)
    if path := find("geolife"):
        _beside_trackintel(path)
    header = ["Rows of a still ship", "Whole run, s", "Method alone, s", "Peak MB", "Stops"]
    table(header, map(_still_ship, (200_000, 2_000_000)))
