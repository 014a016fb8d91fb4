"""Options and awkward shapes, each against the plain run on an ordinary file of as many rows."""

import inputs
import numpy as np
import polars as pl
from measure import DATA, DBSCAN, side_by_side, table

ROWS = 1_000_000
CLUSTER = f"{DBSCAN} cluster -o ours.csv"
USUAL = "--eps 0.05 -m 10"


def _against(plain, cases):
    rows = []
    for name, command in cases.items():
        base, case = side_by_side(plain, command, budget=1)
        rows.append([name, case.seconds, case.megabytes, f"{case.seconds / base.seconds:.1f}x"])
    table(["1,000,000 rows", "Seconds", "MB", "Against plain"], rows)


def _shape(name, make):
    return inputs.saved(f"{name}.csv", lambda rng: inputs.frame(make(rng)))


def awkward_files():
    return {
        "identical points": _shape("identical", lambda _: np.full((ROWS, 2), 1.234567)),
        "exponential spacing": _shape("exponential", lambda rng: 10 ** rng.uniform(-100, 100, (ROWS, 2))),
        "a lattice": _shape("lattice", lambda rng: rng.integers(1200, size=(ROWS, 2)).astype(float)),
    }


def run_shapes():
    blobs = inputs.blobs(ROWS)
    same, spaced, lattice = awkward_files().values()
    pairs = _shape("pairs", lambda rng: np.repeat(rng.random((ROWS // 2, 2)).round(6) * 1e4, 2, axis=0).round(2))
    line = _shape("line", lambda rng: np.repeat(rng.random((ROWS, 1)) * 1e4, 2, axis=1).round(6))
    circles = _shape("circles", _two_circles)
    cases = {
        "identical points": f"{same} {USUAL}",
        "eps spans all the data": f"{blobs} --eps 100 -m 10",
        "exponentially spaced": f"{spaced} --eps 1 -m 10",
        "min-samples 30,000": f"{blobs} --eps 1.5 -m 30000",
        "500,000 clusters of two": f"{pairs} --eps 0.001 -m 2",
        "a cluster for each row": f"{blobs} --eps 1e-7 -m 1",
        "a lattice full of ties": f"{lattice} --eps 1 -m 4",
        "a diagonal line": f"{line} {USUAL}",
        "two circles just over eps apart": f"{circles} --eps 1 -m 10",
    }
    _against(f"{CLUSTER} {blobs} {USUAL}", {name: f"{CLUSTER} {case}" for name, case in cases.items()})


def _two_circles(rng):
    angles, radii = rng.random(ROWS) * 2 * np.pi, rng.choice([1, 2.001], ROWS)
    return (np.stack([np.cos(angles), np.sin(angles)], axis=1) * radii[:, None]).round(6)


def run_files():
    blobs = inputs.blobs(ROWS)
    quoted = inputs.saved("quoted.csv", lambda rng: inputs.blob_frame(ROWS, rng), quote_style="always")
    german = inputs.saved("semicolons.csv", lambda rng: inputs.blob_frame(ROWS, rng), separator=";", decimal_comma=True)
    packed = inputs.saved(
        "blobs.csv.gz", lambda rng: inputs.blob_frame(ROWS, rng), compression="gzip", check_extension=False
    )
    more = [(pl.col("id") % (n + 2)).alias(f"c{n}") for n in range(200)]
    wide = inputs.saved("wide.csv", lambda rng: inputs.blob_frame(ROWS, rng).with_columns(more))
    cases = {
        "every field quoted": f"{CLUSTER} {quoted} {USUAL}",
        "semicolons and decimal commas": f"{CLUSTER} {german} {USUAL}",
        "pipe in, pipe out": f"cat {blobs} | {DBSCAN} cluster {USUAL} | cat > ours.csv",
        "gzip in": f"{CLUSTER} {packed} {USUAL}",
        "gzip out": f"{CLUSTER}.gz {blobs} {USUAL}",
        "CSV to Parquet": f"{DBSCAN} cluster {blobs} {USUAL} -o ours.parquet",
        "Parquet to CSV": f"{CLUSTER} {inputs.blobs(ROWS, 'parquet')} {USUAL}",
        f"200 more columns ({(DATA / wide).stat().st_size >> 20} MB)": f"{CLUSTER} {wide} {USUAL}",
    }
    _against(f"{CLUSTER} {blobs} {USUAL}", cases)


def run_many():
    fives = _shape(
        "fives", lambda rng: (rng.random((ROWS // 5, 2)).repeat(5, 0) * 1e4 + rng.random((ROWS, 2)) / 20).round(4)
    )
    sparse = inputs.saved(
        "sparse.csv",
        lambda rng: inputs.blob_frame(ROWS, rng).with_columns(
            group=rng.integers(30_000, size=ROWS), weight=(rng.random(ROWS) < 0.001) * 1
        ),
    )
    cases = {
        "`--add silhouette`, 200,000 clusters of five": f"{CLUSTER} {fives} --eps 0.1 --add silhouette",
        "K-Means, 30,000 groups": f"{CLUSTER} {sparse} --method kmeans --n-clusters 3 --by group",
        "no `--eps`, 99.9% of the weights 0": f"{CLUSTER} {sparse} --weight weight",
    }
    _against(f"{CLUSTER} {inputs.blobs(ROWS)} {USUAL}", cases)


def run_options():
    tracks = inputs.tracks(ROWS)
    plain = f"{CLUSTER} {tracks} {USUAL}"
    options = [
        "--by trip",
        "--by van",
        "--time seen --time-eps 6h",
        "--weight w",
        "--by van --time seen --time-eps 6h --weight w",
        "--metric manhattan",
        "--scale robust",
        "--scale standard,x=log",
        "-c x,y,tag",
        "--where w!=2",
        "--on-invalid fill",
        "--method multi-density",
        "--track tracked.model",
        "--add outlier,reason",
        "--add kdist,neighbors,size",
        "--add silhouette",
        "--only representative",
        "--propagate tag",
        "--truth van",
        "--cluster-table ours.geojson",
        "--save-model ours.model",
        "--plot ours.png",
        "--plot ours.html",
    ]
    cases = {f"`{option}`": f"{plain} {option}" for option in options}
    cases["no `--eps`"] = f"{CLUSTER} {tracks} -m 10"
    cases["`--noise 90%`"] = f"{CLUSTER} {tracks} --noise 90%"
    cases["`-c seen --eps 1s`"] = f"{CLUSTER} {tracks} -c seen --eps 1s"
    cases["`--method stops`"] = f"{CLUSTER} {tracks} --method stops --eps 1 --by van --time seen --min-duration 10s"
    cases["`predict`"] = f"{DBSCAN} predict ours.model {tracks} -o ours.csv"
    cases["`kdist`"] = f"{DBSCAN} kdist {tracks} -m 10"
    cases["`compare`, 20 runs"] = f"{DBSCAN} compare {tracks} --eps 0.03,0.04,0.05,0.07,0.1 -m 5,10,20,40"
    cases["`compare`, no options"] = f"{DBSCAN} compare {tracks}"
    _against(plain, cases)
