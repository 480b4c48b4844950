"""From a formula and data to checked arrays."""
