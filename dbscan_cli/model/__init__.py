"""Saved models: their contents and file format, applying one to a new table, and keeping cluster ids across runs."""
