"""Saved models, and labelling new rows with them."""
