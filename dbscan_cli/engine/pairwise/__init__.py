"""Searches over distances that are known only pair by pair, and not from axes that could be split or bounded.

`given.py` holds the user's own distances. `sparse.py` searches a list of pairs. `dense.py` searches a matrix, or rows
of bits, one tile at a time, with `tiles.py` to measure each tile.
"""
