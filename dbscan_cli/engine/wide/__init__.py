"""The wide search: brute force for vectors with too many dimensions for a k-d tree to prune, such as embeddings.

It rotates the points to their principal components (`axes.py`, `vectors.py`), and prunes most pairs after the first few
(`filter.py`). `kernel.py` holds its one kernel, and `scanner.py` runs that over tiles. `shortlists.py` and `edges.py`
turn its float32 candidates into exact results, and `search.py` exposes them as a `Search`.
"""
