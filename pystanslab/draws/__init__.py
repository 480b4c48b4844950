"""Posterior draws in the user's terms."""
