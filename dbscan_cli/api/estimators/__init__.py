"""Estimators with scikit-learn's interface, which do not need scikit-learn."""

from dbscan_cli.api.estimators.dbscan import DBSCAN
from dbscan_cli.api.estimators.hdbscan import HDBSCAN

__all__ = ["DBSCAN", "HDBSCAN"]
