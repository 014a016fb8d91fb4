import numpy as np

from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.kdtree.search import KDTreeSearch


def test_exponentially_spaced_points_keep_the_tree_shallow():
    points = 10.0 ** np.random.default_rng(0).uniform(-140, 140, (50_000, 1))
    tree = KDTreeSearch(Cloud(points)).tree
    nodes, depth = np.arange(len(tree.parent)), 0
    while nodes.any():
        nodes, depth = tree.parent[nodes], depth + 1
    assert depth < 60
