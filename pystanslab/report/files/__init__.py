"""Saved results. docs/files.md describes the format."""
