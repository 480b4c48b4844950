"""Evidence for each hypothesis, by importance sampling, the bridge or a model indicator."""
