"""Compares two labellings: homogeneity, completeness, V-measure, ARI and AMI. Noise counts as one more label."""

from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints


class Agreement(NamedTuple):
    homogeneity: float
    completeness: float
    v_measure: float
    ari: float
    ami: float


def agreement(truth: Ints, labels: Ints) -> Agreement:
    """Returns the five scores. Both labellings are codes from -1 up, and not empty."""
    truth, labels = truth.astype(np.int64) + 1, labels.astype(np.int64) + 1
    classes, clusters = _counts(truth), _counts(labels)
    cells = _counts(truth * (labels.max() + 1) + labels)
    size = len(truth)
    class_entropy, cluster_entropy = _entropy(classes), _entropy(clusters)
    shared = max(class_entropy + cluster_entropy - _entropy(cells), 0.0)
    homogeneity = min(shared / class_entropy, 1.0) if len(classes) > 1 else 1.0
    completeness = min(shared / cluster_entropy, 1.0) if len(clusters) > 1 else 1.0
    both = homogeneity + completeness
    v_measure = 2 * homogeneity * completeness / both if both else 0.0
    if len(cells) == len(classes) == len(clusters):
        return Agreement(1.0, 1.0, 1.0, 1.0, 1.0)  # identical partitions, where ARI and AMI can be 0/0

    together, by_class, by_cluster = (int(counts @ (counts - 1)) for counts in (cells, classes, clusters))
    pairs = size * (size - 1)
    ari = 2 * (together * pairs - by_class * by_cluster) / ((by_class + by_cluster) * pairs - 2 * by_class * by_cluster)
    chance = _expected_information(classes, clusters, size)
    ami = (shared - chance) / ((class_entropy + cluster_entropy) / 2 - chance)
    return Agreement(homogeneity, completeness, v_measure, ari, ami)


def _counts(codes: Ints) -> Ints:
    if codes.max() > 4 * len(codes):
        return np.unique(codes, return_counts=True)[1]
    counts = np.bincount(codes)
    return counts[counts > 0]


def _entropy(counts: Ints) -> float:
    shares = counts / counts.sum()
    return float(-(shares * np.log(shares)).sum())


def _expected_information(classes: Ints, clusters: Ints, size: int) -> float:
    """Returns the expected mutual information of random labellings, computed once per distinct pair of sizes."""
    (firsts, first_repeats), (seconds, second_repeats) = (np.unique(c, return_counts=True) for c in (classes, clusters))
    first, second = (sizes.ravel().astype(float) for sizes in np.meshgrid(firsts, seconds, indexing="ij"))
    repeats = np.outer(first_repeats, second_repeats).ravel()
    # An overlap is hypergeometric, and all but 1e-15 of its probability lies this close to the mean.
    half_widths = 2 ** np.ceil(np.log2(9 * np.sqrt(first * second / size) + 15)).astype(int)
    total = 0.0
    for half_width in np.unique(half_widths):
        alike = np.flatnonzero(half_widths == half_width)
        for part in np.array_split(alike, 1 + len(alike) * half_width // 2**16):
            total += float(repeats[part] @ _expected_terms(first[part, None], second[part, None], size, half_width))
    return total


def _expected_terms(first: Floats, second: Floats, size: int, half_width: int) -> Floats:
    """Returns each pair of class size and cluster size's contribution to the expected mutual information.

    Probabilities are built from ratios of successive terms, which is more precise than log-factorials.
    """
    lowest = np.maximum(np.maximum(first + second - size, 0), np.floor(first * second / size) - half_width)
    overlap = lowest + np.arange(2 * half_width + 1)
    ratios = np.maximum(first - overlap, 0) * np.maximum(second - overlap, 0)
    ratios /= (overlap + 1) * (size - first - second + overlap + 1)
    with np.errstate(divide="ignore"):
        logs = np.cumsum(np.log(np.hstack([np.ones_like(first), ratios[:, :-1]])), axis=1)
    odds = np.exp(logs - logs.max(axis=1, keepdims=True))
    information = overlap / size * np.log(np.maximum(overlap, 1) * size / (first * second))
    return (odds * information).sum(axis=1) / odds.sum(axis=1)
