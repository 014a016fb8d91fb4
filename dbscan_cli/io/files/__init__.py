"""Files as bytes: finding and opening inputs, and replacing outputs atomically."""
