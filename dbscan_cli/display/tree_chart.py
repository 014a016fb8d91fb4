"""HDBSCAN's condensed tree as a chart: each cluster is as wide as the rows that it still holds at a distance."""

import numpy as np

from dbscan_cli.display.charts import Chart, ChartAxis, DistanceUnit, Label, Region, Series
from dbscan_cli.display.scene import Scene
from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.graph.condensed_tree import CondensedTree
from dbscan_cli.engine.methods.base import Fit
from dbscan_cli.engine.methods.hdbscan import HDBSCANFit
from dbscan_cli.results.report import Report

_MOST_BRANCHES = 1000  # the smaller ones would be thinner than a pixel
_MOST_CLUSTERS = 100  # with more, each branch is a hair
_MOST_TREES = 12  # with more groups than this, each tree is a sliver
_SAMPLE = 200_000
_STEPS, _STEPS_IF_THIN = 40, 12  # along a branch
_MOST_LABELS, _LABEL_SPACING = 15, 0.09
_UNSELECTED = "#c5cad3"
_NOTE = (
    "Read it from the top: as the distance falls, a group loses rows and narrows, until it splits or ends. "
    "The coloured branches are the clusters, and a long one is stable. Click one to see it in the plot."
)


def tree_chart(fit: Fit, scene: Scene, report: Report) -> Chart | None:
    """Returns the chart, or None where there is no hierarchy to learn from."""
    if not isinstance(fit, HDBSCANFit) or fit.clustering.count > _MOST_CLUSTERS:
        return None
    tree = fit.tree
    splits = tree.births[(tree.parents >= 0) & (tree.births > 0)]
    if not len(splits) or np.count_nonzero(tree.parents < 0) > _MOST_TREES:
        return None
    # A parent is at least as large as its children, and follows them, so it comes first here.
    branches = np.argsort(tree.sizes, kind="stable")[::-1][:_MOST_BRANCHES]
    ends = np.concatenate([tree.deaths[branches], splits[splits.argmax(), None]])
    low, high = float(ends[ends > 0].min()), float(splits.max())
    margin = float(np.clip((high / low) ** 0.05, 1.01, 1.3))
    low, high = low / margin, high * margin**3
    unit = DistanceUnit.of(report, float(np.median(splits)))
    middles, labels, exits = _middles(tree, branches), _labels(fit, branches), _exits(tree, branches)
    left_at_death = np.bincount(tree.parents + 1, tree.sizes, len(tree.sizes) + 1)[1:]

    width = float(tree.sizes[tree.parents < 0].sum())
    outlines: dict[str, list[Floats]] = {}
    regions = []
    for branch in branches.tolist():
        top, bottom = np.clip([tree.births[branch], tree.deaths[branch]], low, high)
        levels = np.geomspace(top, bottom, _STEPS if tree.sizes[branch] > width / 100 else _STEPS_IF_THIN)
        staying = np.searchsorted(exits[branch], levels, side="right") / max(len(exits[branch]), 1)
        half = (left_at_death[branch] + staying * (tree.sizes[branch] - left_at_death[branch])) / 2
        x = np.concatenate([middles[branch] - half, middles[branch] + half[::-1], [np.nan]])
        y = np.concatenate([levels, levels[::-1], [np.nan]]) / unit.size
        colour = scene.colour(labels[branch]) if branch in labels else _UNSELECTED
        outlines.setdefault(colour, []).append(np.array([x, y]))
        if branch in labels and fit.selected[labels[branch]] == branch:
            regions.append(Region(x[0], x[-2], y[0], scene.numbers[labels[branch]]))

    areas = {colour: np.hstack(pieces) for colour, pieces in outlines.items()}
    tags = _tags(fit, scene, middles, width, low, high)
    measure = "rows" if fit.index.cloud.weights is None else "weight"
    return Chart(
        "Condensed tree",
        ChartAxis(f"width: {measure}; grey: not selected", (0, width), has_ticks=False),
        ChartAxis(unit.axis_name("distance"), (low / unit.size, high / unit.size), is_log=True),
        [Series(x, y, colour, "area") for colour, (x, y) in areas.items()],
        labels=[tag._replace(y=tag.y / unit.size) for tag in tags],
        regions=regions,
        note=_NOTE,
    )


def _tags(
    fit: HDBSCANFit, scene: Scene, middles: dict[int, float], width: float, low: float, high: float
) -> list[Label]:
    """Returns the numbers of the largest clusters, where there is room for them in a chart of that extent."""
    tree = fit.tree
    tags: list[Label] = []
    for label in scene.ranking[:_MOST_LABELS].tolist():
        branch = int(fit.selected[label])
        if branch in middles and all(abs(middles[branch] - tag.x) > _LABEL_SPACING * width for tag in tags):
            top, bottom = np.clip([tree.births[branch], tree.deaths[branch]], low, high)
            level = np.sqrt(top) * np.sqrt(bottom)
            if tree.sizes[branch] < _LABEL_SPACING * width:
                level = min(top * (high / low) ** 0.025, high)  # above a thin branch, which it would hide
            tags.append(Label(middles[branch], float(level), str(scene.numbers[label]), scene.colour(label)))
    return tags


def _middles(tree: CondensedTree, branches: Ints) -> dict[int, float]:
    """Returns the x position of each branch. Children are placed side by side, centred under their parent."""
    totals = np.bincount(tree.parents + 1, tree.sizes, len(tree.sizes) + 1)
    middles, next_free = {}, {-1: 0.0}
    for branch in branches.tolist():
        parent, size = int(tree.parents[branch]), float(tree.sizes[branch])
        middles[branch] = next_free[parent] + size / 2
        next_free[parent] += size
        next_free[branch] = middles[branch] - totals[branch + 1] / 2
    return middles


def _labels(fit: HDBSCANFit, branches: Ints) -> dict[int, int]:
    """Returns the label of each branch that is a selected cluster or lies in one."""
    labels = {branch: label for label, branch in enumerate(fit.selected.tolist())}
    for branch, parent in zip(branches.tolist(), fit.tree.parents[branches].tolist(), strict=True):
        if parent in labels:
            labels[branch] = labels[parent]
    return labels


def _exits(tree: CondensedTree, branches: Ints) -> dict[int, Floats]:
    """Returns the rising distances at which a sample of rows leave each branch."""
    step = 1 + len(tree.exits) // _SAMPLE
    clusters, exits = tree.last_clusters[::step], tree.exits[::step]
    order = np.lexsort([exits, clusters])
    clusters, exits = clusters[order], exits[order]
    starts, ends = np.searchsorted(clusters, [branches, branches + 1])
    return {branch: exits[start:end] for branch, start, end in zip(branches.tolist(), starts, ends, strict=True)}
