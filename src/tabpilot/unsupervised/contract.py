"""What clustering and anomaly detection are each given, and what each gives back."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tabpilot.experiment.dataset import Dataset
from tabpilot.findings import Finding
from tabpilot.recipes.contracts import Feature
from tabpilot.scoring.graph import Graph
from tabpilot.settings import Settings
from tabpilot.tasks.unsupervised import Unlabelled, Unsupervised


@dataclass(frozen=True)
class Entry:
    """One line of the leaderboard."""

    name: str
    recipe: str
    score: float
    seconds: float
    options: dict[str, Any] = field(default_factory=dict)
    failure: str | None = None


@dataclass(frozen=True)
class Assignment:
    """`learning` and `held_out` are rows of `data`, in random order. `log` takes each entry as it is finished."""

    data: Dataset
    features: Sequence[Feature]
    recipes: Sequence[str]
    settings: Settings
    learning: np.ndarray
    held_out: np.ndarray
    log: Callable[[Entry], None]
    deadline: float = math.inf

    @property
    def accuracy(self) -> int:
        return self.settings.accuracy or 5

    @property
    def late(self) -> bool:
        return not self.has_time(0)

    def has_time(self, seconds: float) -> bool:
        return time.time() + seconds <= self.deadline


@dataclass(frozen=True)
class Map:
    """Where some `rows` lie on a plane, and the titles of its two directions."""

    rows: np.ndarray
    points: np.ndarray
    titles: Sequence[str]


@dataclass(frozen=True)
class Learnt:
    """`held_out` holds the answers for the held-out rows, from a fit that had not seen them.

    `weights` are by entry, `record` is added to experiment.json, and `chosen` holds the settings that refit keeps.
    """

    task: Unsupervised
    graph: Graph
    score: Unlabelled
    held_out: dict[str, np.ndarray]
    weights: dict[str, float]
    validation: str
    keeps: str
    findings: list[Finding] = field(default_factory=list)
    chosen: dict[str, Any] = field(default_factory=dict)
    record: dict[str, Any] = field(default_factory=dict)
    map: Map | None = None
    interrupted: bool = False
