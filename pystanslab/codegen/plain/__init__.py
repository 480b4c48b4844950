"""The model as a statistician would write it, with nothing integrated out or rescaled."""
