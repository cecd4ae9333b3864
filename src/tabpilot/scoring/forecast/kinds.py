"""Every record that a forecaster's file may hold, so that importing this lets it be read."""

from tabpilot.scoring.forecast.chronos import Chronos
from tabpilot.scoring.forecast.forecaster import Forecaster
from tabpilot.scoring.forecast.learnt import Refitted, Regressor
from tabpilot.scoring.forecast.smoothing import Smoothing

__all__ = ["Chronos", "Forecaster", "Refitted", "Regressor", "Smoothing"]
