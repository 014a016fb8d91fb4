"""The spanning tree and HDBSCAN beside their peers, and the cost of choosing eps."""

import corners
import inputs
import numpy as np
import workloads
from measure import DBSCAN, alone, best_time, side_by_side, table

from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods.hdbscan import HDBSCAN

SIZES = [(1_000_000, 2), (1_000_000, 3), (300_000, 5), (100_000, 8), (50_000, 16)]
MIN_SAMPLES = 10  # the peers leave the point itself out


def by_us(points):
    tree_seconds, tree = best_time(lambda: NeighborIndex(Cloud(points)).spanning_tree(MIN_SAMPLES), warm=True)
    method = HDBSCAN(min_samples=MIN_SAMPLES)
    whole_seconds = best_time(lambda: method.fit(NeighborIndex(Cloud(points))), warm=True)[0]
    return tree_seconds, whole_seconds, np.sqrt(tree.edges.lengths).sum()


def by_quitefastmst(points):
    from quitefastmst import mst_euclid

    seconds, (lengths, *_) = best_time(lambda: mst_euclid(points, M=MIN_SAMPLES - 1))
    return seconds, lengths.sum()


def by_fast_hdbscan(points):
    from fast_hdbscan import HDBSCAN

    model = HDBSCAN(min_samples=MIN_SAMPLES - 1, min_cluster_size=round(len(points) ** 0.5))
    model.fit(points[:20_000])  # compiles
    return best_time(lambda: model.fit(points))[0]


def run():
    rows, ratios = [], []
    for size, dims in SIZES:
        points = workloads.blobs(size, dims, np.random.default_rng(0))
        (tree, whole, length), (their_tree, their_length) = alone(by_us, points), alone(by_quitefastmst, points)
        assert np.isclose(length, their_length, rtol=1e-9)
        their_whole = alone(by_fast_hdbscan, points)
        ratios.append([their_tree / tree, their_tree / whole, their_whole / whole])
        rows.append([f"{size:,}, {dims}-D", tree, whole, their_tree, their_whole, *map("{:.1f}x".format, ratios[-1])])
    rows.append(["geometric mean", *[""] * 4, *map("{:.1f}x".format, np.exp(np.log(ratios).mean(axis=0)))])
    peers = ["Tree against quitefastmst", "HDBSCAN against it", "Against fast_hdbscan"]
    table(["Blobs", "Our tree", "Our HDBSCAN", "quitefastmst", "fast_hdbscan", *peers], rows)


def run_commands():
    cluster, million = f"{DBSCAN} cluster -o ours.csv", inputs.blobs(10**6)
    hdbscan = f"{cluster} --method hdbscan -m 10"
    cases = {"HDBSCAN, 10M rows; 1M": (f"{hdbscan} {inputs.blobs(10**7)}", f"{hdbscan} {million}")}
    for name, source in corners.awkward_files().items():
        cases[f"HDBSCAN, {name}; blobs"] = (f"{hdbscan} {source}", f"{hdbscan} {million}")
    for rows, min_samples in ((10**6, 5), (10**7, 5), (10**6, 39), (10**6, 300), (10**6, 30_000)):
        line = f"{cluster} {inputs.blobs(rows)} -m {min_samples}"
        eps = side_by_side(f"{DBSCAN} kdist -q {inputs.blobs(rows)} -m {min_samples}", budget=0.1)[0].output
        cases[f"No `--eps`, {rows:,} rows, `-m {min_samples}`; that eps given"] = (line, f"{line} --eps {eps}")
    rows = []
    for name, commands in cases.items():
        case, base = side_by_side(*commands, budget=2)
        rows.append([name, case.seconds, case.megabytes, base.seconds, f"{case.seconds / base.seconds:.1f}x"])
    table(["Case; against", "Seconds", "MB", "Against", "Ratio"], rows)
