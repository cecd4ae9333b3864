"""What the benchmark needs of a trained system."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd


@dataclass
class Trained:
    """`predict` gives values, or probabilities in sorted class order; `one_row` prepares a one-row call."""

    predict: Callable[[pd.DataFrame], Any]
    one_row: Callable[[pd.DataFrame], Callable[[], Any]]
    saved_bytes: Callable[[], int]
    estimate: float | None = None
