"""What a forecaster needs in its model file. Training backtests with the same code."""
