"""Text, tables, plots and the HTML page."""
