"""What a run tells people: added columns, the summary, JSON, plots and the cluster table."""
