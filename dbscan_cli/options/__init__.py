"""The options of a run, in groups. Each is declared once, for the command and for Python, and checked on creation."""
