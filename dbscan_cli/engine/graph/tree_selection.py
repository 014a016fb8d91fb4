"""Selects clusters from a condensed tree: the most stable ones, the leaves, or a given number of them."""

import numpy as np

from dbscan_cli.engine.arrays import Flags, Ints
from dbscan_cli.engine.clustering import NOISE, numbers_for
from dbscan_cli.engine.graph.condensed_tree import CondensedTree

_STABILITY_TOLERANCE = 1e-9  # relative, so that the order of summation never decides


def child_counts(tree: CondensedTree) -> Ints:
    return np.bincount(tree.parents + 1, minlength=len(tree.parents) + 1)[1:]


def beats_descendants(tree: CondensedTree, eligible: Flags) -> Flags:
    """Flags the eligible clusters that are at least as stable as the best selection among their descendants."""
    best_below, beats = [0.0] * (len(eligible) + 1), eligible.tolist()
    for cluster, (parent, stability) in enumerate(zip(tree.parents.tolist(), tree.stabilities.tolist(), strict=True)):
        beats[cluster] = beats[cluster] and stability >= best_below[cluster] * (1 - _STABILITY_TOLERANCE)
        best_below[parent] += stability if beats[cluster] else best_below[cluster]
    return np.array(beats, bool)


def level_nearest(tree: CondensedTree, count: int) -> Flags:
    """Flags the clusters at the level of the tree that has nearest to `count` of them, in each group.

    Clusters split from the top down, in order of distance. One that vanishes without splitting stays selected.
    """
    children = child_counts(tree)
    counts = np.bincount(tree.groups, tree.parents < 0)
    is_split = np.append(np.zeros(len(children), bool), True)  # the extra entry is the parent of the roots
    splits = np.flatnonzero(children)
    for cluster in splits[np.argsort(-tree.deaths[splits], kind="stable")]:
        group, added = tree.groups[cluster], children[cluster] - 1
        if is_split[tree.parents[cluster]] and counts[group] + added / 2 <= count:
            is_split[cluster] = True
            counts[group] += added
    return is_split[tree.parents] & ~is_split[:-1]


def flat_labels(tree: CondensedTree, chosen: Flags) -> tuple[Ints, Ints]:
    """Returns the chosen clusters that lie in no other chosen one, and each point's index among them, or NOISE."""
    parents, is_chosen, owners = tree.parents.tolist(), chosen.tolist(), [NOISE] * (len(chosen) + 1)
    for cluster in reversed(range(len(chosen))):
        inherited = owners[parents[cluster]]
        owners[cluster] = cluster if inherited == NOISE and is_chosen[cluster] else inherited
    is_selected = np.equal(owners[:-1], np.arange(len(chosen)))
    return np.flatnonzero(is_selected), numbers_for(is_selected)[owners].take(tree.last_clusters)
