"""Files to columns and back. Knows nothing of clustering."""
