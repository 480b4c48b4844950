"""lme4-style formulas, cut into the parts that formulaic and NumPy can evaluate."""
