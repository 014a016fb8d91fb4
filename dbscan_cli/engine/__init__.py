"""The clustering algorithms and neighbour searches. They work on arrays, and know nothing of files or options."""
