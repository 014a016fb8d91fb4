"""Chooses eps: from what DBSCAN finds at every eps, or for a given share of noise."""
