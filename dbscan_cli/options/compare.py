"""The options of `compare`."""

from dbscan_cli.engine.methods import METHODS
from dbscan_cli.engine.methods.base import Capability, Method
from dbscan_cli.engine.methods.dbscan import DBSCAN
from dbscan_cli.engine.methods.kmeans import KMeans
from dbscan_cli.engine.methods.manifold import Manifold
from dbscan_cli.errors import UsageError, quoted
from dbscan_cli.io.table import MOST_ROWS
from dbscan_cli.options.flags import KMEANS, METHOD, OptionGroup, choices, entries, flag
from dbscan_cli.options.method import TuningOptions, build_method, check_methods, check_noise_option
from dbscan_cli.options.points import PointOptions
from dbscan_cli.options.results import label_column_flag, truth_flag
from dbscan_cli.points.units import Quantity, parse_eps

_MOST_RUNS = 1000


def _counts(values: list[str] | None, name: str) -> list[int]:
    for entry in entries(values):
        if not (entry.isdecimal() and len(entry) < 12 and 1 <= int(entry) <= MOST_ROWS):
            raise UsageError(f"{name} takes whole numbers above 0, such as 4,8, not {quoted(entry)}.")
    return [int(entry) for entry in entries(values)]


class CompareOptions(OptionGroup):
    eps: list[str] | None = flag(
        METHOD, "--eps", "-e", metavar="LIST", help="Such as 0.1,0.2 or 50m,100m. Default: around the suggestion."
    )
    noise: list[str] | None = flag(
        METHOD, "--noise", metavar="LIST", help="Choose each eps by its share of noise: 1%,5%."
    )
    min_samples: list[str] | None = flag(
        METHOD,
        "--min-samples",
        "--min-pts",
        "-m",
        metavar="LIST",
        help="Such as 5,10. Default 5, and 10 for multi-density.",
    )
    method: list[str] | None = flag(
        METHOD,
        "--method",
        metavar="LIST",
        help=f"Any of {', '.join(name for name, kind in METHODS.items() if not kind.requires)}.",
    )
    labels: list[str] | None = flag(
        METHOD, "--labels", metavar="COLS", help="Score label columns that the table has already."
    )
    n_clusters: list[str] | None = flag(
        KMEANS, "--n-clusters", metavar="LIST", help="Such as 2,3,4. Brings K-Means in."
    )
    truth: str | None = truth_flag()
    label_column: str = label_column_flag()

    def check(self) -> None:
        for share in entries(self.noise):
            check_noise_option(share, self.eps)

    def eps_values(self) -> list[Quantity | None]:
        """Returns each eps as it was typed, or None for auto."""
        return [parse_eps(entry) for entry in entries(self.eps)]

    def min_samples_values(self) -> list[int]:
        return _counts(self.min_samples, "--min-samples")

    def cluster_counts(self) -> list[int]:
        return _counts(self.n_clusters, "--n-clusters")

    def methods(self, tuning: TuningOptions, points: PointOptions, is_wide: bool = False) -> list[type[Method]]:
        """Returns the methods to run, with manifold among the defaults if `is_wide`. Refuses unfit options."""
        kinds = [METHODS[name] for name in choices(list(METHODS), self.method, "--method")]
        kinds = kinds or self._implied(points, is_wide)
        if self.noise and DBSCAN not in kinds:
            raise UsageError("--noise applies only to --method dbscan.")
        if self.n_clusters and KMeans not in kinds:
            kinds.append(KMeans)
        if any(Capability.TRACKS in kind.supports for kind in kinds):
            raise UsageError("compare cannot run --method stops, which needs --min-duration.")
        lists = {"eps": self.eps_values(), "min_samples": self.min_samples_values()}
        check_methods(kinds, [*tuning.given(), *(name for name in lists if lists[name])], points)
        for kind in kinds:
            if "min_samples" in kind.parameter_names() and self.min_samples:
                build_method(kind, {"min_samples": min(self.min_samples_values())})  # refuses one that is too low
        combinations = max(len(self.eps_values()), len(entries(self.noise)), 1) * max(len(self.min_samples_values()), 1)
        if combinations * len(kinds) + len(self.cluster_counts()) > _MOST_RUNS:
            raise UsageError(f"These lists make more than the limit of {_MOST_RUNS:,} runs.")
        return kinds

    def _implied(self, points: PointOptions, is_wide: bool) -> list[type[Method]]:
        if self.eps or self.min_samples or self.noise:
            return [DBSCAN]
        if self.labels:
            return []
        if self.n_clusters:
            return [DBSCAN]
        kinds = [kind for kind in METHODS.values() if not kind.requires and kind is not Manifold]
        if points.metric is not None and not points.metric.takes_numbers:
            return [kind for kind in kinds if Capability.ANY_METRIC in kind.supports]
        if points.by or points.time is not None:
            kinds = [kind for kind in kinds if Capability.TIME in kind.supports]
        if is_wide and points.time is None:
            kinds.append(Manifold)
        return kinds
