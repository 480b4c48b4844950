"""The user's table, as clean columns."""
