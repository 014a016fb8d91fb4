"""A run as one HTML file to explore. Python decides what is shown, and the scripts in assets/ hand it to Plotly."""
