"""The command line: the typer app, and one module per subcommand that reads, runs the pipeline and writes."""
