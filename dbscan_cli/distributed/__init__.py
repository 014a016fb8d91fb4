"""Exact DBSCAN on Dask: split space into parts with halos, run the engine on each, merge overlapping clusters."""
