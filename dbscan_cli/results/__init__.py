"""Everything that is computed from the labels: added columns, the cluster table, scores and the report."""
