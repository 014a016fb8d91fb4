"""Marching squares on a sparse grid.

Contouring libraries take a full array, and a cluster along a road fills next to none of its bounding box.
A node is one number, row * stride + column.
"""

from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints

_CLEARANCE = 0.02  # of a cell, between a vertex and a node, so that rings never touch
_EAST, _WEST = 0, 2  # of the four sides, which go round anticlockwise
_COLUMN_STEPS, _ROW_STEPS = np.array([1, 0, -1, 0]), np.array([0, 1, 0, -1])


class Rings(NamedTuple):
    """Shells run anticlockwise and holes clockwise. The first vertex is not repeated."""

    nodes: Ints  # [vertex]: the node inside that it lies next to
    offsets: Floats  # [vertex, axis]: from that node, in columns and rows
    starts: Ints  # [ring]: its first vertex
    shells: Ints  # [ring]: the ring around its polygon, which is itself or an earlier one


def trace(nodes: Ints, values: Floats, level: float, stride: int) -> Rings:
    """Returns the rings around the nodes whose value is below the level.

    `nodes` are sorted, and hold all eight neighbours of each such node.
    """
    is_inside = values < level
    inside = np.flatnonzero(is_inside)
    above, below = (np.searchsorted(nodes, nodes[inside] + step) for step in (stride, -stride))
    neighbours = np.stack([inside + 1, above, inside - 1, below], axis=1)
    # A vertex lies on each edge from a node inside to one outside.
    places, sides = np.nonzero(~is_inside[neighbours])
    inner, outer = inside[places], neighbours[places, sides]
    shares = np.clip((level - values[inner]) / (values[outer] - values[inner]), _CLEARANCE, 1 - _CLEARANCE)

    # With the inside on its left, a ring turns right if it can, else goes on, else turns left.
    heading = (sides + 1) % 4
    ahead = neighbours[places, heading]
    steps = _COLUMN_STEPS + stride * _ROW_STEPS
    diagonal = np.searchsorted(nodes, nodes[outer] + steps[heading])
    following = np.select(
        [is_inside[diagonal], is_inside[ahead]],
        [4 * diagonal + (sides - 1) % 4, 4 * ahead + sides],
        4 * inner + heading,
    )
    successors = np.searchsorted(4 * inner + sides, following)
    order, starts, shells = _follow(successors, np.flatnonzero(sides == _WEST), np.flatnonzero(sides == _EAST))
    offsets = np.stack([_COLUMN_STEPS[sides] * shares, _ROW_STEPS[sides] * shares], axis=1)
    return Rings(nodes[inner[order]], offsets[order], starts, shells)


def _follow(successors: Ints, west_ends: Ints, east_ends: Ints) -> tuple[Ints, Ints, Ints]:
    """Returns the vertices ring by ring, where each ring starts, and its shell.

    The ends are those of each run of nodes inside, row by row. In that order a shell is first met at a west end, and
    a hole at an east end, whose run belongs to the same polygon.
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
