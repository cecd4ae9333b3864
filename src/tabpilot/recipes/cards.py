"""A custom recipe as plain data, so that the search can plan for it without running any of its code."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Literal

import numpy as np

from tabpilot.archive import Stored
from tabpilot.recipes.contracts import Feature
from tabpilot.recipes.declare import Kind
from tabpilot.scoring.steps.custom import Code

TASKS = ("binary", "multiclass", "regression")
FORECAST = "forecast"
"""The one task of a recipe for time series."""
COLUMN_KINDS = ("number", "category", "date", "text")
ALL = 10**9


@dataclass(frozen=True)
class Inputs(Stored):
    """The named `columns`, or else from `fewest` to `most` columns of some `kinds`. `ALL` is as many as there are."""

    kinds: tuple[str, ...] = COLUMN_KINDS
    fewest: int = ALL
    most: int = ALL
    columns: tuple[str, ...] = ()

    def groups(self, features: Sequence[Feature]) -> Iterator[tuple[Feature, ...]]:
        """Each set of features that would do, with those made of earlier features first."""
        if self.columns:
            by_name = {feature.name: feature for feature in features}
            if by_name.keys() >= set(self.columns):
                yield tuple(by_name[name] for name in self.columns)
            return
        suited = tuple(feature for feature in features if feature.kind in self.kinds)
        if suited and self.most == ALL and (self.fewest == ALL or len(suited) > self.fewest):
            yield suited
        for last in range(self.fewest - 1, len(suited)):
            yield from ((*others, suited[last]) for others in combinations(suited[:last], self.fewest - 1))

    def __str__(self) -> str:
        if self.columns:
            return f"the columns {', '.join(map(repr, self.columns))}"
        return f"{'some' if self.fewest == ALL else self.fewest} of the {' or '.join(self.kinds)} columns"


@dataclass(frozen=True, eq=False)
class Card(Stored):
    """`code` holds the recipe in one form, whatever form it was written in.

    - A transformer or model is a function of (x, `Job`) that gives a picklable function of x. `view` says whether x
      is a polars table, the block of features as it is, or the dense view of that block.
    - A scorer is a function of (actual, predicted, weight, classes, rows). It gets `rows` only if it `reads_rows`.
    - A data recipe is a function from a table, or None, to a table or a dict of them.

    With `fills_gaps`, missing numbers become their training means. That, `reads_target` and `greater_is_better` are
    None until known. A model `weighs` if it takes row weights. A recipe is not `testable` if its author says that
    made-up rows will not do.
    """

    kind: Kind
    name: str
    code: Code
    aliases: tuple[str, ...] = ()
    tasks: tuple[str, ...] = TASKS
    inputs: Inputs = Inputs()
    view: Literal["table", "block", "dense"] = "table"
    variants: int = 1
    reads_target: bool | None = False
    fills_gaps: bool | None = False
    greater_is_better: bool | None = None
    weighs: bool = True
    reads_rows: bool = False
    testable: bool = True
    row_seconds: float = 0.0
    """What a transformer took for each row when it was probed."""


@dataclass(frozen=True)
class Timing:
    """The shape of a forecast: the names of its time, series and target columns, and its horizon and gap."""

    time: str
    series: tuple[str, ...]
    target: str
    horizon: int
    gap: int


@dataclass(frozen=True)
class Job:
    """One fit, in the user's own terms. `classes` are sorted, and `weight` is None if all rows weigh the same."""

    y: np.ndarray
    weight: np.ndarray | None
    classes: list[Any] | None
    names: list[str]
    variant: int = 0
    seed: int = 0
    timing: Timing | None = None
