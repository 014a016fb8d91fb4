"""Which runs `compare` makes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

from dbscan_cli.commands.options import KMEANS, METHOD, Space, Tuning, choices, entries, option
from dbscan_cli.commands.parameters import DEFAULT_MIN_SAMPLES, base_parameters, check_cluster_count, check_methods
from dbscan_cli.commands.suggestion import suggest
from dbscan_cli.engine.run import Engine, Method, Parameters
from dbscan_cli.engine.suggest import around
from dbscan_cli.errors import UsageError, quoted
from dbscan_cli.points.units import Quantity, eps_in, parse_eps
from dbscan_cli.tables.table import MOST_ROWS

_MOST_RUNS = 1000
_EPS_FACTORS = {Method.DBSCAN: (0.5, 0.7, 1, 1.4, 2), Method.MULTI_DENSITY: (1, 1.4)}
# For multi-density, min-samples is the threshold of the densest place only. At 5, all others sit on the floor.
_MIN_SAMPLES = {Method.DBSCAN: DEFAULT_MIN_SAMPLES, Method.MULTI_DENSITY: 10}
_CLUSTER_COUNTS = range(2, 11)


def _counts(values: list[str] | None, name: str) -> list[int]:
    for entry in entries(values):
        if not (entry.isdecimal() and len(entry) < 12 and 1 <= int(entry) <= MOST_ROWS):
            raise UsageError(f"{name} takes whole numbers above 0, such as 4,8, not {quoted(entry)}.")
    return [int(entry) for entry in entries(values)]


@dataclass(frozen=True)
class Sweep:
    eps: Annotated[
        list[str] | None,
        option(
            METHOD, "--eps", "-e", metavar="LIST", help="Such as 0.1,0.2 or 50m,100m. Default: around the suggestion."
        ),
    ] = None
    min_samples: Annotated[
        list[str] | None,
        option(
            METHOD,
            "--min-samples",
            "--min-pts",
            "-m",
            metavar="LIST",
            help="Such as 5,10. Default 5, and 10 for multi-density.",
        ),
    ] = None
    method: Annotated[
        list[str] | None, option(METHOD, "--method", metavar="LIST", help="Of dbscan, multi-density and kmeans.")
    ] = None
    labels: Annotated[
        list[str] | None,
        option(METHOD, "--labels", metavar="COLS", help="Score label columns that the table has already."),
    ] = None
    n_clusters: Annotated[
        list[str] | None, option(KMEANS, "--n-clusters", metavar="LIST", help="Such as 2,3,4. Brings K-Means in.")
    ] = None

    @cached_property
    def _eps(self) -> list[Quantity | None]:
        return [parse_eps(entry) for entry in entries(self.eps)]

    @cached_property
    def _min_samples(self) -> list[int]:
        return _counts(self.min_samples, "--min-samples")

    @cached_property
    def _n_clusters(self) -> list[int]:
        return _counts(self.n_clusters, "--n-clusters")

    def methods(self, tuning: Tuning, space: Space) -> list[Method]:
        gives_density = bool(self._eps or self._min_samples)
        methods = choices(Method, self.method, "--method")
        if not methods and (gives_density or (self.n_clusters and not self.labels)):
            methods = [Method.DBSCAN]
        elif not methods and not self.labels:
            methods = [Method.DBSCAN, Method.MULTI_DENSITY, *[Method.KMEANS] * (space.time is None and not space.by)]
        if self._n_clusters and Method.KMEANS not in methods:
            methods.append(Method.KMEANS)
        check_methods(methods, tuning, space, gives_density, self._min_samples)
        if len(self._eps or [0]) * len(self._min_samples or [0]) * len(methods) + len(self._n_clusters) > _MOST_RUNS:
            raise UsageError(f"These lists make more than the limit of {_MOST_RUNS:,} runs.")
        return methods

    def plan(self, engine: Engine, tuning: Tuning, space: Space, seed: int) -> list[Parameters]:
        cloud, suggestions, runs = engine.cloud, {}, []

        def suggested(min_samples: int) -> float:
            if min_samples not in suggestions:
                suggestions[min_samples] = suggest(engine, min_samples, []).eps
            return suggestions[min_samples]

        for method in self.methods(tuning, space):
            base = base_parameters(method, tuning, seed)
            if method is Method.KMEANS:
                counts = self._n_clusters or [count for count in _CLUSTER_COUNTS if count <= max(len(cloud), 2)]
                check_cluster_count(cloud, max(counts))
                runs += [replace(base, n_clusters=count) for count in counts]
                continue
            own = []
            for min_samples in self._min_samples or [_MIN_SAMPLES[method]]:
                basis = min_samples if self._min_samples else DEFAULT_MIN_SAMPLES
                values = [eps_in(cloud.metric, eps) if eps else suggested(basis) for eps in self._eps]
                values = values or around(suggested(basis), _EPS_FACTORS[method])
                own += [(place, replace(base, eps=eps, min_samples=min_samples)) for place, eps in enumerate(values)]
            runs += [parameters for _, parameters in sorted(own, key=lambda pair: pair[0])]
        return runs
