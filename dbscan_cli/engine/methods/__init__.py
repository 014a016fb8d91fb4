"""The clustering methods. Each is one module with a subclass of `base.Method`, and one entry in `METHODS`."""

from dbscan_cli.engine.methods.base import Method
from dbscan_cli.engine.methods.dbscan import DBSCAN
from dbscan_cli.engine.methods.hdbscan import HDBSCAN
from dbscan_cli.engine.methods.kmeans import KMeans
from dbscan_cli.engine.methods.manifold import Manifold
from dbscan_cli.engine.methods.multi_density import MultiDensity
from dbscan_cli.engine.methods.stops import Stops

METHODS: dict[str, type[Method]] = {
    method.name: method for method in (DBSCAN, HDBSCAN, MultiDensity, KMeans, Stops, Manifold)
}
