"""Arrays in, arrays out: no tables, options or terminal."""
