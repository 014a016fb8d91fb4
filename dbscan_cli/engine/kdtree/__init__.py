"""The k-d tree search, for many rows in few dimensions.

Start with `nodes.py` (layout and traversal) and `geometry.py` (distances and bounds). `build.py` builds the tree, each
other module holds the kernels for one kind of query, and `search.py` exposes them as a `Search`.

A leaf holds at most 32 points in consecutive slots, one per SIMD lane (`native/lanes.py`), so a subset of a leaf is a
bit mask. Most queries traverse the tree once per leaf, for all its points together, with a mask of those still active.
All distances here are reduced distances (`metrics.py`).
"""
