"""The interactive HTML page. Python decides what it shows, and the scripts in assets/ draw that with Plotly."""
