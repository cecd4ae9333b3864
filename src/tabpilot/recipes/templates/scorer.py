"""Use it with: tabpilot train DATA --target COLUMN --recipes THIS_FILE --metric shortfall"""

import numpy as np

import tabpilot as tp


@tp.recipe("scorer", greater_is_better=False, tasks="regression")
def shortfall(actual: np.ndarray, predicted: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
    """Predicting too little costs three times as much as predicting too much."""
    error = actual - predicted
    return float(np.average(np.where(error > 0, 3 * error, -error), weights=sample_weight))
