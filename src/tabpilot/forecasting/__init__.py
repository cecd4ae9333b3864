"""Training a forecaster: the study of the series, backtests, candidates and their blend."""
