"""Saved results, and exports of Stan files."""
