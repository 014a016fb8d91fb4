"""A k-d tree, for many rows in few dimensions.

A leaf holds at most 32 points in consecutive slots, so that it fits the lanes of `native/lanes.py`, and any set of
its points is a bit mask. Distances here are reduced distances (see `metrics.py`).
"""
