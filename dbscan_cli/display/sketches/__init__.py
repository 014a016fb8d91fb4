"""Plots in the terminal."""
