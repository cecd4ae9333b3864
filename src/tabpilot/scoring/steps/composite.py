"""Steps that pick from, chain, average or add others."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tabpilot.archive import require, require_array, require_indices
from tabpilot.scoring.steps.base import Block, Form, Step, checked_width
from tabpilot.scoring.steps.dense_kernel import LINKS, link_rows
from tabpilot.tasks.base import Link


@dataclass(frozen=True, eq=False)
class Select(Step):
    columns: np.ndarray

    def width(self, inputs: int) -> int:
        require_indices(self.columns, "columns", inputs)
        return len(self.columns)

    def apply(self, x: Block) -> Block:
        return x.T[self.columns].T

    def reads(self) -> np.ndarray:
        return self.columns


@dataclass(frozen=True, eq=False)
class Chain(Step):
    steps: tuple[Step, ...]

    def check(self) -> None:
        require(self.steps, "there are no steps")
        require(not any(step.reads_table for step in self.steps[self.reads_table :]), "a step would get no table")
        require(not any(step.gives_reading for step in self.steps), "a step gives no block")

    def width(self, inputs: int) -> int | None:
        for step in self.steps:
            if (outputs := checked_width(step, inputs)) is None:
                require(step is self.steps[-1], "a step follows one of unknown width")
                return None
            inputs = outputs
        return inputs

    def apply(self, x: Block) -> Block:
        for step in self.steps:
            x = step.apply(x)
        return x

    def reads(self) -> np.ndarray | None:
        return self.steps[0].reads()

    def cost(self) -> float:
        return sum(step.cost() for step in self.steps)


class Parallel(Step):
    """Steps that share their inputs, and whose outputs are added."""

    steps: tuple[Step, ...]

    def check(self) -> None:
        require(len({step.reads_table for step in self.steps}) == 1, "the steps do not share their inputs")

    def width(self, inputs: int) -> int | None:
        widths = {checked_width(step, inputs) for step in self.steps}
        require(len(widths) == 1, "the steps differ in width")
        return widths.pop()

    def form(self, inputs: Sequence[Form]) -> Form:
        require(all(step.form(inputs) == "number" for step in self.steps), "a step gives no block")
        return "number"

    @property
    def reads_table(self) -> bool:  # type: ignore[override]
        return self.steps[0].reads_table

    def _total(self, x: Any) -> Block:
        return sum((step.apply(x) for step in self.steps[1:]), self.steps[0].apply(x))

    def cost(self) -> float:
        return sum(step.cost() for step in self.steps)

    def reads(self) -> np.ndarray | None:
        known = [read for step in self.steps if (read := step.reads()) is not None]
        return np.unique(np.concatenate(known)) if len(known) == len(self.steps) else None


@dataclass(frozen=True, eq=False)
class Mean(Parallel):
    """The average of steps, such as one candidate's fold models."""

    steps: tuple[Step, ...]

    @staticmethod
    def of(steps: Sequence[Step]) -> Step:
        if len(steps) == 1:
            return steps[0]
        # Margins on different links cannot be averaged, and folds can differ on whether a target is skewed.
        alike = len({(type(step), getattr(step, "link", None)) for step in steps}) == 1
        return (alike and steps[0].mean(steps)) or Mean(tuple(steps))

    def apply(self, x: Any) -> Block:
        return self._total(x) / len(self.steps)


@dataclass(frozen=True, eq=False)
class Sum(Parallel):
    """`link` of the sum of margins, such as an additive model's and that of the trees which went on from it."""

    steps: tuple[Step, ...]
    link: Link

    def apply(self, x: Any) -> Block:
        return link_rows(np.array(self._total(x).T, float, order="C"), LINKS.index(self.link)).T

    @classmethod
    def mean(cls, steps: Sequence["Sum"]) -> "Sum":
        """It averages margins, before the link."""
        return Sum(tuple(map(Mean.of, zip(*(step.steps for step in steps), strict=True))), steps[0].link)


@dataclass(frozen=True, eq=False)
class Blend(Step):
    """A weighted sum of members whose outputs stand end to end."""

    weights: np.ndarray

    def width(self, inputs: int) -> int:
        require_array(self.weights, "weights", np.floating, None)
        require(len(self.weights) and inputs % len(self.weights) == 0, "the weights do not match the members")
        return inputs // len(self.weights)

    def apply(self, x: Block) -> Block:
        # A running sum, since the order in which a matrix product adds depends on the number of rows.
        terms = self.weights[:, None] * x.T.reshape(len(self.weights), -1)
        return np.add.accumulate(terms)[-1].reshape(-1, len(x)).T
