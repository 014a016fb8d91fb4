"""Marching squares on a sparse grid.

Contouring libraries need a dense array, but a cluster along a road fills almost none of its bounding box. A grid node
is encoded as one integer, row * stride + column.
"""

from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints

_CLEARANCE = 0.02  # the minimum gap between a vertex and a node, in cells, so that rings never touch
_EAST, _NORTH, _WEST, _SOUTH = range(4)
_COLUMN_STEPS, _ROW_STEPS = np.array([1, 0, -1, 0]), np.array([0, 1, 0, -1])


class Rings(NamedTuple):
    """Closed contours: shells anticlockwise and holes clockwise. The first vertex is not repeated."""

    nodes: Ints  # [vertex]: the adjacent inside node
    offsets: Floats  # [vertex, axis]: from that node, in columns and rows
    starts: Ints  # [ring]: its first vertex
    shells: Ints  # [ring]: its polygon's exterior ring, which is itself or an earlier ring


def trace(nodes: Ints, values: Floats, level: float, stride: int) -> Rings:
    """Returns the rings around the nodes whose value is below the level.

    `nodes` are sorted, and hold all eight neighbours of each such node.
    """
    is_inside = values < level
    firsts, stops = np.flatnonzero(is_inside[1:] != is_inside[:-1]).reshape(-1, 2).T + 1
    # For a horizontal run of inside nodes, the neighbours on each side are consecutive too, at a fixed offset.
    shifts = np.ones((len(firsts), 4), np.intp)
    shifts[:, _WEST] = -1
    for side in (_NORTH, _SOUTH):
        shifts[:, side] = np.searchsorted(nodes, nodes[firsts] + stride * _ROW_STEPS[side]) - firsts

    # A vertex lies on each edge from an inside node to an outside one. It is encoded as 4 * node + side.
    inside, crossings = np.flatnonzero(is_inside), [4 * firsts + _WEST, 4 * (stops - 1) + _EAST]
    for side in (_NORTH, _SOUTH):
        crossings.append(4 * inside[~is_inside[inside + np.repeat(shifts[:, side], stops - firsts)]] + side)
    vertices = np.sort(np.concatenate(crossings))
    inner, sides = vertices >> 2, vertices & 3
    runs = np.searchsorted(firsts, inner, side="right") - 1
    outer = inner + shifts[runs, sides]
    shares = np.clip((level - values[inner]) / (values[outer] - values[inner]), _CLEARANCE, 1 - _CLEARANCE)

    # Keeping the inside on its left, a ring turns right if it can, else goes straight, else turns left.
    heading = (sides + 1) & 3
    ahead = inner + shifts[runs, heading]
    diagonal = ahead + outer - inner
    following = np.select(
        [is_inside[diagonal], is_inside[ahead]],
        [4 * diagonal + ((sides - 1) & 3), 4 * ahead + sides],
        4 * inner + heading,
    )
    successors = np.searchsorted(vertices, following)
    order, starts, shells = _follow(successors, np.flatnonzero(sides == _WEST), np.flatnonzero(sides == _EAST))
    sides, shares = sides[order], shares[order]
    offsets = np.stack([_COLUMN_STEPS[sides] * shares, _ROW_STEPS[sides] * shares], axis=1)
    return Rings(nodes[inner[order]], offsets, starts, shells)


def _follow(successors: Ints, west_ends: Ints, east_ends: Ints) -> tuple[Ints, Ints, Ints]:
    """Follows the successors to form rings. Returns the vertices in ring order, each ring's start, and its shell.

    The ends are those of each run of inside nodes, row by row. In that order a shell is first met at a west end, and a
    hole at an east end, whose run belongs to the same polygon.
    """
    following, shell_of = successors.tolist(), [-1] * len(successors)
    order: list[int] = []
    starts: list[int] = []
    shells: list[int] = []

    def walk(vertex: int, shell: int) -> None:
        starts.append(len(order))
        shells.append(shell)
        while shell_of[vertex] < 0:
            shell_of[vertex] = shell
            order.append(vertex)
            vertex = following[vertex]

    for west, east in zip(west_ends.tolist(), east_ends.tolist(), strict=True):
        if shell_of[west] < 0:
            walk(west, len(starts))
        if shell_of[east] < 0:
            walk(east, shell_of[west])
    return np.array(order), np.array(starts), np.array(shells)
