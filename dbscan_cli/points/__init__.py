"""Turns columns into points: column selection, validation, times, units and scaling."""
