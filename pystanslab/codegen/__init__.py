"""Stan source and data for the parameters and their priors."""
