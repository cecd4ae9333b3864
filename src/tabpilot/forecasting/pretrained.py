"""Chronos-Bolt as a method: finding its weights, and reading them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tabpilot.builtin.text.pretrained import fetch
from tabpilot.errors import TabpilotError, listed
from tabpilot.forecasting.methods import Method, Problem
from tabpilot.recipes.contracts import Control
from tabpilot.scoring.forecast.chronos import Chronos
from tabpilot.scoring.steps import Step
from tabpilot.scoring.steps.text.readings import library

CHRONOS = "chronos"
_SIZES, _WEIGHTS = ("tiny", "mini", "small", "base"), "model.safetensors"


def find_weights(name: str, downloads: bool) -> Path:
    """The file of a published size, or the one in a folder."""
    library("safetensors")
    if name.lower() in _SIZES:
        return fetch(f"amazon/chronos-bolt-{name.lower()}", "model", [(_WEIGHTS,)], [], downloads) / _WEIGHTS
    if not (path := Path(name, _WEIGHTS).expanduser()).is_file():
        raise TabpilotError(f"chronos is {name!r}. It must be one of {listed(_SIZES)}, or a folder with {_WEIGHTS}.")
    return path.resolve()


@dataclass(frozen=True)
class Pretrained(Method):
    path: Path

    def fit(self, problem: Problem, cut: int, control: Control) -> Step:
        """Half precision halves the model file, and moves a forecast by about a thousandth of the series' spread."""
        weights = library("safetensors.numpy").load_file(self.path)
        halves = {name: weights[name].astype(np.float16).view(np.uint16) for name in sorted(weights)}
        return Chronos(halves, control.loss == "squared")
