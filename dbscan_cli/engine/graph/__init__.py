"""Graphs as arrays of edges."""
