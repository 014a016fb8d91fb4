"""Delimited text, kept as the bytes that came in."""
