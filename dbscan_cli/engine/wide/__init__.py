"""The wide search: compiled brute force for many vectors of 32 or more dimensions, such as embeddings.

It rotates the points to their principal components (`axes.py`, `vectors.py`), and prunes most pairs after the first few
(`filter.py`). `kernel.py` holds its one kernel, and `scanner.py` runs that over tiles. `shortlists.py` and `edges.py`
turn its float32 candidates into exact results, and `search.py` exposes them as a `Search`.
"""
