"""Stan source and data, put together from fragments."""
