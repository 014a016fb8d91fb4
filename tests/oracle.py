"""The definitions, written as plainly as possible and sharing no code with the engine.

Coordinates are Fractions, so Euclidean, Manhattan and Chebyshev distances are compared exactly.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property


def great_circle(a, b):
    (lat1, lon1), (lat2, lon2) = (map(math.radians, point) for point in (a, b))
    h = math.sin((lat2 - lat1) / 2) ** 2 + math.cos(lat1) * math.cos(lat2) * math.sin((lon2 - lon1) / 2) ** 2
    return 2 * 6371008.8 * math.asin(min(1, math.sqrt(h)))


def dot(a, b):
    return sum(x * y for x, y in zip(a, b, strict=True))


def separation(metric, a, b):
    """An exact number that rises with the distance."""
    sides = [abs(x - y) for x, y in zip(a, b, strict=True)]
    if metric == "cosine":
        return -dot(a, b) * abs(dot(a, b)) / (dot(a, a) * dot(b, b))
    if metric == "haversine":
        return round(great_circle(a, b), 4)
    return {"euclidean": dot(sides, sides), "manhattan": sum(sides), "chebyshev": max(sides)}[metric]


def separation_at(metric, eps):
    return {"euclidean": eps * eps, "cosine": -(1 - eps) * abs(1 - eps)}.get(metric, eps)


def distance_at(metric, value):
    if metric == "cosine":
        return 1 + math.copysign(math.sqrt(abs(value)), value)
    return math.sqrt(value) if metric == "euclidean" else float(value)


@dataclass
class Problem:
    points: list
    eps: Fraction
    min_samples: int
    metric: str = "euclidean"
    weights: list | None = None
    groups: list | None = None
    times: list | None = None
    time_eps: int = 0

    @property
    def rows(self):
        return range(len(self.points))

    def weigh(self, rows):
        return sum(self.weights[row] if self.weights else 1 for row in rows)

    def may_meet(self, i, j):
        same_group = not self.groups or self.groups[i] == self.groups[j]
        return same_group and (not self.times or abs(self.times[i] - self.times[j]) <= self.time_eps)

    def position(self, row):
        return (*self.points[row], self.times[row] if self.times else 0)

    @cached_property
    def separations(self):
        distinct = {point: number for number, point in enumerate(dict.fromkeys(self.points))}
        table = [[separation(self.metric, a, b) for b in distinct] for a in distinct]
        place = [distinct[point] for point in self.points]
        return [{j: table[place[i]][place[j]] for j in self.rows if self.may_meet(i, j)} for i in self.rows]

    @cached_property
    def neighbours(self):
        limit = separation_at(self.metric, self.eps)
        return [[j for j, value in row.items() if value <= limit] for row in self.separations]

    @cached_property
    def counts(self):
        return [self.weigh(near) for near in self.neighbours]

    def dbscan(self, border="nearest"):
        core = [count >= self.min_samples for count in self.counts]
        labels, clusters = [-1] * len(core), 0
        for first in self.rows:
            if core[first] and labels[first] == -1:
                labels[first], stack = clusters, [first]
                while stack:
                    for other in self.neighbours[stack.pop()]:
                        if core[other] and labels[other] == -1:
                            labels[other] = clusters
                            stack.append(other)
                clusters += 1
        for row in self.rows:
            cores = [other for other in self.neighbours[row] if core[other]]
            if cores and not core[row] and border == "first":
                labels[row] = min(labels[other] for other in cores)
            elif cores and not core[row] and border == "nearest":
                labels[row] = labels[min((self.separations[row][j], self.position(j), j) for j in cores)[-1]]
        return labels, core

    def k_distances(self):
        result = []
        for row in self.separations:
            total, found = 0, math.inf
            for other in sorted(row, key=row.get):
                total += self.weigh([other])
                if total >= self.min_samples:
                    found = distance_at(self.metric, row[other])
                    break
            result.append(found)
        return result

    def multi_density(self):
        counts, groups = self.counts, self.groups or [0] * len(self.points)
        seeds, core = [None] * len(counts), [False] * len(counts)
        for seed in sorted(self.rows, key=lambda row: (-counts[row], self.position(row))):
            if seeds[seed] is not None or counts[seed] < 4:
                continue
            most = max(counts[row] for row in self.rows if groups[row] == groups[seed])
            threshold = max(4, Fraction(self.min_samples * counts[seed]) / most)
            if self.weigh(row for row in self.neighbours[seed] if seeds[row] is None) < threshold:
                continue
            seeds[seed], stack = seed, [seed]
            while stack:
                row = stack.pop()
                core[row] = counts[row] >= threshold
                for other in self.neighbours[row] if core[row] else []:
                    if seeds[other] is None:
                        seeds[other] = seed
                        stack.append(other)
        order = list(dict.fromkeys(seeds[row] for row in self.rows if core[row]))
        return [-1 if seed is None else order.index(seed) for seed in seeds], core
