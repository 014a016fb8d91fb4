"""Saved models: their file, labelling new rows with them, and carrying their ids on."""
