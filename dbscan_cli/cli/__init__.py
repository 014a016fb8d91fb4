"""A short file per subcommand: it reads the files, calls the pipeline, and writes and shows the result."""
