"""Clustering scores: external ones against known labels, and internal ones from the geometry."""
