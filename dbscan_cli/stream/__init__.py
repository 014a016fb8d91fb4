"""Runs `predict` on a pipe, labelling rows in batches as they arrive."""
