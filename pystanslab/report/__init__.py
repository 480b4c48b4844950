"""What the user gets back: tables, text, ArviZ data and files."""
