"""Coordinate reference systems and cluster outlines."""
