"""The definitions, written as plainly as possible and sharing no code with the engine.

Coordinates are Fractions, so Euclidean, Manhattan and Chebyshev distances are compared exactly.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from statistics import median_low


def great_circle(a, b):
    (lat1, lon1), (lat2, lon2) = (map(math.radians, point) for point in (a, b))
    h = math.sin((lat2 - lat1) / 2) ** 2 + math.cos(lat1) * math.cos(lat2) * math.sin((lon2 - lon1) / 2) ** 2
    return 2 * 6371008.8 * math.asin(min(1, math.sqrt(h)))


def dot(a, b):
    return sum(x * y for x, y in zip(a, b, strict=True))


def separation(metric, a, b):
    """An exact number that rises with the distance."""
    sides = [abs(x - y) for x, y in zip(a, b, strict=True)]
    if metric in ("jaccard", "hamming"):
        return Fraction(sum(sides), len(a) if metric == "hamming" else sum(map(max, a, b)) or 1)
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
    pairs: list | None = None  # (row, row, distance), in place of the distances between the points

    @property
    def rows(self):
        return range(len(self.points))

    def weigh(self, rows):
        return sum(self.weights[row] if self.weights else 1 for row in rows)

    def stops(self, min_duration, max_gap):
        """Each row's stop, numbered by first core row, and whether it is core."""
        groups = self.groups or [0] * len(self.points)
        order = sorted(self.rows, key=lambda row: (groups[row], self.times[row], self.points[row]))
        limit = separation_at(self.metric, self.eps)

        segments, spikes = dict.fromkeys(order, 0), set()
        for before, row in pairwise(order):
            is_silent = max_gap is not None and self.times[row] - self.times[before] > max_gap
            segments[row] = segments[before] + (is_silent or groups[row] != groups[before])

        def apart(first, second):
            return separation(self.metric, self.points[first], self.points[second])

        for before, row, after in zip(order, order[1:], order[2:], strict=False):
            leaves = min(apart(before, row), apart(row, after)) > max(limit, apart(before, after))
            returns = apart(before, after) <= separation_at(self.metric, 2 * self.eps)
            if leaves and returns and segments[before] == segments[after] and before not in spikes:
                spikes.add(row)
        order = [row for row in order if row not in spikes]

        def extends(centre, last, further):
            return segments[order[further]] == segments[order[last]] and apart(order[centre], order[further]) <= limit

        core, stops = set(), []
        for centre in range(len(order)):
            first = last = centre
            while first > 0 and extends(centre, first, first - 1):
                first -= 1
            while last < len(order) - 1 and extends(centre, last, last + 1):
                last += 1
            if self.times[order[last]] - self.times[order[first]] >= min_duration:
                core.add(order[centre])
                run = set(order[first : last + 1])
                stops = [stop for stop in stops if not stop & run] + [
                    run.union(*(stop for stop in stops if stop & run))
                ]
        stops.sort(key=lambda stop: min(stop & core))
        labels = [next((number for number, stop in enumerate(stops) if row in stop), -1) for row in self.rows]
        return labels, [row in core for row in self.rows]

    def may_meet(self, i, j):
        same_group = not self.groups or self.groups[i] == self.groups[j]
        return same_group and (not self.times or abs(self.times[i] - self.times[j]) <= self.time_eps)

    def position(self, row):
        return (*self.points[row], self.times[row] if self.times else 0)

    @cached_property
    def separations(self):
        if self.pairs is not None:
            known = [{row: 0} for row in self.rows]
            for i, j, distance in self.pairs:
                if self.may_meet(i, j):
                    known[i][j] = known[j][i] = min(distance, known[i].get(j, math.inf))
            return known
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


class Hierarchy:
    """HDBSCAN* from the top down: at each distance, all edges of that length go at once, and so do the cores."""

    def __init__(self, problem, min_size=None, resolution=0):
        self.problem, self.clusters = problem, []
        self.cores = [self._core(row) for row in problem.separations]
        self.separations = [dict(row) for row in problem.separations]
        if resolution:
            self._allow_for_rounding(resolution)
        self.exits = dict.fromkeys(problem.rows, (None, math.inf))  # a row's last cluster, and where it leaves that
        for group in set(problem.groups or [0]):
            rows = [row for row in problem.rows if not problem.groups or problem.groups[row] == group]
            count = sum(problem.weigh([row]) > 0 for row in rows)
            mean_weight = Fraction(problem.weigh(rows), count) if count else 1
            least = min_size or max(5, round(math.sqrt(count))) * mean_weight
            tops = self._components(rows, math.inf, least)
            for top in tops:
                self._follow(top, None, math.inf, least)["root"] = len(tops) == 1

    def _core(self, separations):
        for value in sorted(set(separations.values())):
            if self.problem.weigh(j for j, other in separations.items() if other <= value) >= self.problem.min_samples:
                return value
        return math.inf

    def _allow_for_rounding(self, resolution):
        """Rows within the resolution are at distance 0, and their weight gives the core distance."""
        problem = self.problem
        dims = sum(len(set(column)) > 1 for column in zip(*problem.points, strict=True))
        for row, separations in enumerate(self.separations):
            near = [
                j for j, value in separations.items() if distance_at(problem.metric, value) <= resolution * 1.000001
            ]
            separations.update(dict.fromkeys(near, 0))
            if problem.weigh(near) >= problem.min_samples:
                share = float(problem.min_samples / problem.weigh(near))
                self.cores[row] = separation_at(problem.metric, resolution * share ** (1 / dims))

    def _reach(self, i, j):
        return max(self.cores[i], self.cores[j], self.separations[i].get(j, math.inf))

    def _components(self, rows, below, least):
        left, found = {row for row in rows if self.cores[row] < below}, []
        while left:
            component = [left.pop()]
            for row in component:
                near = {other for other in left if self._reach(row, other) < below}
                left -= near
                component += near
            found.append(component)
        return [component for component in found if self.problem.weigh(component) >= least]

    def _level(self, rows):
        """The least separation at which all the rows are core and connected, by Prim's algorithm."""
        gaps, level = {row: self._reach(rows[0], row) for row in rows}, -math.inf
        while gaps:
            nearest = min(gaps, key=gaps.get)
            level = max(level, gaps.pop(nearest))
            gaps = {row: min(gap, self._reach(nearest, row)) for row, gap in gaps.items()}
        return level

    def _follow(self, rows, parent, birth, least):
        cluster = {"rows": rows, "parent": parent, "birth": birth, "stability": 0, "children": [], "root": False}
        self.clusters.append(cluster)
        before, parts = birth, [rows]
        while len(parts) == 1:
            rows, level = parts[0], self._level(parts[0])
            distance = distance_at(self.problem.metric, level)
            if distance == 0 and before < math.inf:  # duplicates; half the chord is a quarter of a cosine distance
                distance = before / (4 if self.problem.metric == "cosine" else 2)
                if self.problem.metric == "haversine":
                    distance = 2 * 6371008.8 * math.asin(math.sin(before / 2 / 6371008.8) / 2)
            cluster["stability"] += float(self.problem.weigh(rows)) * (
                (1 / distance if distance else math.inf) - 1 / before
            )
            self.exits |= dict.fromkeys(rows, (cluster, distance))
            before, parts = distance, self._components(rows, level, least)
        cluster["death"] = before
        cluster["children"] = [self._follow(part, cluster, before, least) for part in parts]
        cluster["densest"] = min([before, *(child["densest"] for child in cluster["children"])])
        return cluster

    def selected(self, selection="eom", max_size=math.inf, single=False, eps=0):
        def is_eligible(cluster):
            return (single or not cluster["root"]) and self.problem.weigh(cluster["rows"]) <= max_size

        def best(cluster):
            below = [found for child in cluster["children"] for found in best(child)]
            if not is_eligible(cluster):
                return below
            if selection == "leaf":
                return below if cluster["children"] else [cluster]
            beaten = cluster["stability"] < sum(found["stability"] for found in below) * (1 - 1e-9)
            return below if beaten else [cluster]

        def unsplit(cluster):
            while cluster["birth"] < eps * (1 - 1e-12) and is_eligible(cluster["parent"]):
                cluster = cluster["parent"]
            return cluster

        chosen = [unsplit(found) for top in self.clusters if top["parent"] is None for found in best(top)]
        return sorted(chosen, key=lambda cluster: len(cluster["rows"]))

    def labels_and_probabilities(self, **options):
        owners = [None] * len(self.cores)
        for cluster in self.selected(**options):  # a larger one takes over those inside it
            reach = options.get("eps") or 5 * median_low(self.exits[row][1] for row in cluster["rows"])
            limit = max(reach, cluster["death"]) if cluster["root"] else math.inf
            for row in cluster["rows"]:
                owners[row] = cluster if self.exits[row][1] <= limit * (1 + 1e-7) else None
        order = list(dict.fromkeys(id(owner) for owner in owners if owner))
        labels = [order.index(id(owner)) if owner else -1 for owner in owners]
        return labels, [self._share(owner["death"], row) if owner else 0 for row, owner in enumerate(owners)]

    def _share(self, least, row):
        return least / self.exits[row][1] if self.exits[row][1] > least else 1

    def outlier_scores(self):
        return [1 - self._share(last["densest"], row) if last else 1 for row, (last, _) in self.exits.items()]
