"""Finds and opens input files, and writes output files atomically."""
