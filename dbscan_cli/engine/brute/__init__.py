"""Blocked brute-force search in numpy alone.

It serves small tables of wide vectors, and data on which neither the k-d tree nor the wide search is faster.
`screen.py` bounds distances with matrix products. On top of it, `pairs.py` runs radius queries,
`knn.py` nearest-neighbour queries, and `boruvka.py` the spanning tree. `search.py` exposes them as a `Search`.
"""
