"""One run, from settings to a model and a folder of results."""
