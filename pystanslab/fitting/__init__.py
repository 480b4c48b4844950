"""Point estimates, and what follows from them."""
