"""Connects a pipeline to files and the terminal. The subcommands, streaming and Dask runs all use it."""
