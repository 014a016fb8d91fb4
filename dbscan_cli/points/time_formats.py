"""The values of --time-format that are not passed on to a parser of dates."""

EPOCH_SECONDS = "%s"
NO_INFERENCE = "no inference"  # for a part of a table, which may not show the order of day and month
