"""Saved results. docs/reports.md describes the format."""
