"""Optimisers, proposals and estimators on arrays. Nothing here knows of Stan or of models."""
