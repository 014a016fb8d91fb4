"""Pictures as PNG, SVG or PDF, drawn by matplotlib."""
