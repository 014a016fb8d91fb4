"""What a run yields beside the labels: added columns, the cluster table, scores and the report."""
