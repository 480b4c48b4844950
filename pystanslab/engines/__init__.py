"""The two ways of running a Stan program."""
