"""A k-d tree with leaves of 32 points, for many rows in few dimensions."""
