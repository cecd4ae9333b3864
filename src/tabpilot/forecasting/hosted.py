"""A user's recipes as methods of a forecast."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tabpilot.errors import TabpilotError
from tabpilot.forecasting.methods import Learning, Method, Problem
from tabpilot.forecasting.portfolio import Portfolio
from tabpilot.recipes.adapters import AddedLearner, fit_transformer
from tabpilot.recipes.cards import FORECAST, Card, Job, Timing
from tabpilot.recipes.contracts import Control
from tabpilot.recipes.limits import Leash
from tabpilot.scoring.forecast.features import Cells
from tabpilot.scoring.forecast.layout import Layout
from tabpilot.scoring.forecast.learnt import Refitted, recipe_rows
from tabpilot.scoring.steps import Custom, Step
from tabpilot.scoring.steps.custom import Code

_BLOCKS = 5


def check_cards(cards: Sequence[Card]) -> None:
    for card in cards:
        suits = FORECAST in card.tasks or (card.kind == "model" and "regression" in card.tasks)
        if card.kind != "data" and not suits:
            raise TabpilotError(
                f"The {card.kind} {card.name} cannot take part in a forecast, which takes regression models and "
                "Driverless AI's time-series models and transformers. Take it out of recipes or metric."
            )


def recipe_methods(cards: Sequence[Card], portfolio: Portfolio, leash: Leash) -> Iterator[Method]:
    for card in cards:
        boosted = portfolio.boosted(f"LightGBM with {card.name}", 0.25, "level", False, 8)
        if card.kind == "transformer":
            yield Transforming(boosted.label, card.name, boosted.learner, boosted.features, boosted.rows, card)
        elif FORECAST in card.tasks:
            yield Modelling(card.name, card.name, card)
        elif card.kind == "model":
            yield Learning(card.name, card.name, AddedLearner(card, leash), boosted.features, boosted.rows)


def _job(layout: Layout, x: pl.DataFrame, y: np.ndarray) -> Job:
    keys = tuple(key.name for key in layout.keys)
    timing = Timing(layout.clock.column.name, keys, layout.target.name, layout.horizon, layout.gap)
    return Job(y, None, None, x.columns, timing=timing)


@dataclass(frozen=True)
class _FitAndPredict:
    """What a `Refitted` member holds."""

    fit: Callable[..., Any]
    layout: Layout

    def __call__(self, history: pl.DataFrame, y: np.ndarray, future: pl.DataFrame) -> np.ndarray:
        values: np.ndarray = np.ma.filled(
            np.ma.asarray(self.fit(history, _job(self.layout, history, y))(future), float), np.nan
        )
        if values.size != len(future) or not np.isfinite(values).all():
            raise TabpilotError("it must predict one finite number for each row.")
        return values


@dataclass(frozen=True)
class Modelling(Method):
    """A time-series model."""

    card: Card

    def fit(self, problem: Problem, cut: int, control: Control) -> Step:
        code = self.card.code
        return Refitted(Code.of(code.name, _FitAndPredict(code.load(), problem.layout), code.source))


@dataclass(frozen=True)
class Transforming(Learning):
    """A time-series transformer's outputs, as further features."""

    card: Card

    def extra_features(self, problem: Problem, cut: int, cells: Cells) -> tuple[Step, np.ndarray]:
        """One that reads the target gives each stretch of time its values from a fit on the earlier ones."""
        layout, panel = problem.layout, problem.panel
        series, places = np.nonzero(~np.isnan(panel.y[:, : cut + 1]))
        table, y = recipe_rows(layout, panel, series, places), panel.y[series, places]
        if self.card.reads_target is False:
            y = np.zeros(len(y))

        def fitted(rows: np.ndarray) -> Any:
            return fit_transformer(self.card, table[rows], _job(layout, table, y[rows]))

        final = fitted(np.arange(len(y)))
        if self.card.reads_target is False:
            out = final(table)
        else:
            out = np.full((len(y), len(final.kept)), np.nan, np.float32)
            block = places * _BLOCKS // (cut + 1)
            for k in np.unique(block)[1:]:
                out[block == k] = fitted(np.flatnonzero(block < k))(table.filter(block == k))
        step = Custom(Code.of(self.card.name, final, self.card.code.source), np.arange(table.width), table=True)
        return step, out[np.searchsorted(series * (cut + 1) + places, cells.series * (cut + 1) + cells.places)]
