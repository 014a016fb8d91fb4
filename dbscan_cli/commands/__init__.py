"""The options, declared once, and one short file per subcommand. Only these wire the stages together."""
