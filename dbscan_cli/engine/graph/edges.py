"""Edges between points."""

from typing import NamedTuple

from dbscan_cli.engine.arrays import Flags, Floats, Ints


class Edges(NamedTuple):
    first: Ints
    second: Ints
    lengths: Floats

    def select(self, chosen: Flags | Ints | slice) -> "Edges":
        return Edges(self.first[chosen], self.second[chosen], self.lengths[chosen])
