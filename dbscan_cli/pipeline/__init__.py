"""From a table and options to a result, with no files and no terminal. The commands and Python both call this."""
