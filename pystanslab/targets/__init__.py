"""A submodel as a log density: its accuracy, its starting points and its values."""
