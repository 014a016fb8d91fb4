"""The options that choose a method and set its parameters, for `cluster` and for `kdist`."""

from collections.abc import Collection, Sequence
from dataclasses import MISSING, fields, replace
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from dbscan_cli.engine.borders import Border
from dbscan_cli.engine.methods import METHODS
from dbscan_cli.engine.methods.base import Capability, Method
from dbscan_cli.engine.methods.dbscan import DBSCAN
from dbscan_cli.engine.methods.hdbscan import ClusterSelection
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.errors import UsageError, either
from dbscan_cli.options.flags import GROUPS, HIERARCHY, KMEANS, METHOD, OUTPUT, OptionGroup, count_flag, flag
from dbscan_cli.options.points import PointOptions
from dbscan_cli.points.units import Quantity, parse_duration, parse_eps, parse_share

if TYPE_CHECKING:
    MethodName = str
else:
    MethodName = StrEnum("MethodName", {name: name for name in METHODS})  # for the shell's completion


MANY_FEATURES, MANY_DIMENSIONS = 4, 12  # from which manifold is the default: in a table of features, and otherwise


def min_samples_flag() -> Any:
    help = "Neighbours that make a point core, itself included. Default 5."
    return count_flag(METHOD, "--min-samples", "--min-pts", "-m", help=help)


def noise_flag() -> Any:
    help = "Choose eps so that this share is noise: 90% for hotspots, 1% for anomalies."
    return flag(METHOD, "--noise", metavar="SHARE", help=help)


class TuningOptions(OptionGroup):
    """The method parameters that `cluster` and `compare` share. Each sets the methods' field of the same name."""

    border: Border | None = flag(
        METHOD,
        "--border",
        metavar="RULE",
        help="Where a border point goes: nearest (default), first (as scikit-learn) or noise.",
    )
    min_cluster_size: int | None = count_flag(
        METHOD,
        "--min-cluster-size",
        help="Smaller clusters become noise. For HDBSCAN the default is the square root of the rows.",
    )
    selection: ClusterSelection | None = flag(
        HIERARCHY, "--selection", metavar="RULE", help="eom (default), the most stable clusters, or leaf, the finest."
    )
    max_cluster_size: int | None = count_flag(
        HIERARCHY, "--max-cluster-size", help="A larger cluster is split into its subclusters."
    )
    allow_single_cluster: bool = flag(
        HIERARCHY, "--allow-single-cluster", help="The whole table may be the one cluster.", default=False
    )
    n_init: int | None = count_flag(KMEANS, "--n-init", most=10_000, help="Starts to try. Default 10.")
    max_iter: int | None = count_flag(KMEANS, "--max-iter", help="Iterations at most. Default 300.")

    def check(self) -> None:
        if self.max_cluster_size is not None and self.max_cluster_size < (self.min_cluster_size or 1):
            raise UsageError("--max-cluster-size is below --min-cluster-size, so no cluster could be found.")

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None and value is not False}


class MethodOptions(OptionGroup):
    eps: str | None = flag(
        METHOD,
        "--eps",
        "-e",
        metavar="DIST",
        help="How near neighbours are: 0.3, 0.5sd on standardised columns, 50m for lat,lon, 5min for times. "
        "Default auto. Larger merges clusters; smaller makes noise.",
    )
    noise: str | None = noise_flag()
    min_samples: int | None = min_samples_flag()
    method: MethodName | None = flag(
        METHOD,
        "--method",
        metavar="NAME",
        help=f"{either(METHODS)}. Default dbscan, or manifold from {MANY_FEATURES} features.",
    )
    n_clusters: int | None = count_flag(
        METHOD, "--n-clusters", help="How many clusters: exactly for kmeans, about for hdbscan and manifold."
    )
    min_duration: str | None = flag(
        GROUPS, "--min-duration", metavar="SPAN", help="With --time: the shortest stop, or cluster, that counts."
    )

    def check(self) -> None:
        check_noise_option(self.noise, self.eps)

    def given_min_duration(self) -> Quantity | None:
        if self.min_duration is None:
            return None
        return parse_duration(self.min_duration, "--min-duration")

    def given_eps(self) -> Quantity | None:
        """Returns eps as it was typed, or None for auto."""
        return None if self.eps is None else parse_eps(self.eps)

    def parameters(self, tuning: TuningOptions) -> dict[str, Any]:
        """Returns the given values, by the names of the methods' fields."""
        own = {name: getattr(self, name) for name in ("eps", "min_samples", "n_clusters", "min_duration")}
        return tuning.given() | {name: value for name, value in own.items() if value is not None}

    def build(self, kind: type[Method], tuning: TuningOptions, points: PointOptions, seed: int) -> Method:
        """Returns the method without its eps, whose unit depends on the columns."""
        given = self.parameters(tuning)
        check_methods([kind], given, points)
        if self.given_min_duration() is not None and points.time is None and not points.columns:
            raise UsageError("--min-duration needs --time and --time-eps.")
        if self.given_eps() is None and self.eps is not None and Capability.FIXED_EPS not in kind.supports:
            raise UsageError(f"--method {kind.name} cannot choose an eps. Give --eps a distance.")
        if self.noise is not None and kind is not DBSCAN:
            raise UsageError("--noise applies only to --method dbscan.")
        method = build_method(kind, given | {"eps": None, "seed": seed})
        return method if self.method is None else replace(method, given=method.given | {"method"})


def check_noise_option(noise: str | None, eps: object) -> None:
    if noise is not None:
        parse_share(noise)
        if eps is not None:
            raise UsageError("--noise chooses eps, so give either --noise or --eps.")


def option_name(parameter: str) -> str:
    return "--" + parameter.replace("_", "-")


def methods_with(capability: Capability) -> str:
    """Returns the --method values that have a capability, for a message."""
    return "--method " + either(name for name, kind in METHODS.items() if capability in kind.supports)


def takes_metric(kind: type[Method], metric: Metric | None) -> bool:
    return metric is None or metric.has_norm or Capability.ANY_METRIC in kind.supports


def check_methods(kinds: Sequence[type[Method]], given: Collection[str], points: PointOptions) -> None:
    """Refuses a parameter that none of the methods takes, and --time unless all of them support it."""
    for parameter in given:
        takers = [kind for kind in METHODS.values() if parameter in kind.parameter_names()]
        if 0 < len(takers) < len(METHODS) and not set(takers) & set(kinds):
            raise UsageError(
                f"{option_name(parameter)} applies only to --method {either(kind.name for kind in takers)}."
            )
    for kind in kinds:
        if not takes_metric(kind, points.metric):
            raise UsageError(
                f"--method {kind.name} does not work with --metric {points.metric}. Use dbscan or hdbscan."
            )
        if points.time is not None and Capability.TIME not in kind.supports:
            raise UsageError(f"{kind.title} does not take --time. Use --method dbscan.")
        available = [*given, *(["time"] if points.time else [])]
        if missing := [option_name(name) for name in kind.requires if name not in available]:
            raise UsageError(f"--method {kind.name} needs {' and '.join(missing)}.")
    if not kinds or any(Capability.TRACKS not in kind.supports for kind in kinds):
        points.check_time_window()


def build_method(kind: type[Method], values: dict[str, Any]) -> Method:
    """Creates the method from the values of its parameters. The other values are ignored."""
    for parameter in fields(kind):
        if parameter.default is MISSING and parameter.name not in values:
            raise UsageError(f"--method {kind.name} needs {option_name(parameter.name)}.")
    given = {name: values[name] for name in kind.parameter_names() if values.get(name) is not None}
    return kind(**given, given=frozenset(given))


class KdistOptions(OptionGroup):
    min_samples: int | None = min_samples_flag()
    noise: str | None = noise_flag()
    k: int | None = count_flag(METHOD, "-k", least=0, help="Other neighbours: -k 4 is -m 5.")
    eps: str | None = flag(
        METHOD,
        "--eps",
        "-e",
        metavar="DIST",
        help="Also count the neighbours within this distance, and suggest min-samples.",
    )
    label_column: str = flag(OUTPUT, "--label-column", metavar="NAME", help="In place of 'kdist'.", default="kdist")

    def check(self) -> None:
        if self.k is not None and self.min_samples is not None:
            raise UsageError("Give either -k or --min-samples: -k 4 is the same as -m 5.")
        self.given_eps()
        check_noise_option(self.noise, self.eps)

    def given_eps(self) -> Quantity | None:
        return None if self.eps is None else parse_eps(self.eps)

    def given_min_samples(self) -> int | None:
        return self.min_samples if self.k is None else self.k + 1
