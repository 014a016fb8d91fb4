"""Blocked brute force: matrix products in numpy alone, for wide vectors and for small tables."""
