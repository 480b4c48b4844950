"""Prior distributions, and the functions that say where each one goes."""
