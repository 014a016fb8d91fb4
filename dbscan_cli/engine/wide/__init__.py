"""Compiled brute force for many wide vectors. It gives up on most pairs after their first few principal components."""
