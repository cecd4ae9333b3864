"""Steps that pick from, chain or average others."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tabpilot.scoring.steps.base import Block, Step


@dataclass(frozen=True, eq=False)
class Select(Step):
    columns: np.ndarray

    def apply(self, x: Block) -> Block:
        return x.T[self.columns].T

    def reads(self) -> np.ndarray:
        return self.columns


@dataclass(frozen=True, eq=False)
class Chain(Step):
    steps: tuple[Step, ...]

    def apply(self, x: Block) -> Block:
        for step in self.steps:
            x = step.apply(x)
        return x

    def reads(self) -> np.ndarray | None:
        return self.steps[0].reads()


@dataclass(frozen=True, eq=False)
class Mean(Step):
    """The average of steps that share their inputs, such as one candidate's fold models."""

    steps: tuple[Step, ...]

    @staticmethod
    def of(steps: Sequence[Step]) -> Step:
        if len(steps) == 1:
            return steps[0]
        alike = len({type(step) for step in steps}) == 1
        return (alike and steps[0].mean(steps)) or Mean(tuple(steps))

    @property
    def reads_table(self) -> bool:  # type: ignore[override]
        return self.steps[0].reads_table

    def apply(self, x: Any) -> Block:
        return sum((step.apply(x) for step in self.steps[1:]), self.steps[0].apply(x)) / len(self.steps)

    def reads(self) -> np.ndarray | None:
        known = [read for step in self.steps if (read := step.reads()) is not None]
        return np.unique(np.concatenate(known)) if len(known) == len(self.steps) else None


@dataclass(frozen=True, eq=False)
class Blend(Step):
    """A weighted sum of members whose outputs stand end to end."""

    weights: np.ndarray

    def apply(self, x: Block) -> Block:
        return (self.weights @ x.T.reshape(len(self.weights), -1)).reshape(-1, len(x)).T
