"""Trying recipes on small tables before a long run."""

import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import islice
from typing import Any, Literal

import numpy as np
import polars as pl

from tabpilot.data.infer import typed_table
from tabpilot.data.sources import load_table
from tabpilot.errors import TabpilotError, counted
from tabpilot.experiment import machine
from tabpilot.experiment.recipes import PATIENCE, call_aside
from tabpilot.experiment.study import Study
from tabpilot.findings import TabpilotWarning
from tabpilot.recipes.adapters import adapt
from tabpilot.recipes.cards import FORECAST, TASKS, Card
from tabpilot.recipes.checks import Broken, check_learner, check_transformer
from tabpilot.recipes.clues import missing_column, where_to_look
from tabpilot.recipes.contracts import Brief, Learner, Transformer
from tabpilot.recipes.limits import Leash
from tabpilot.recipes.loading import origin_name, origins, read_cards
from tabpilot.recipes.probing import probed
from tabpilot.recipes.samples import KINDS, sample_table, sample_target
from tabpilot.recipes.scorers import good_and_bad, score
from tabpilot.scoring.steps.custom import RecipeError, blame
from tabpilot.search.problem import Problem
from tabpilot.search.workers import Workers
from tabpilot.settings import make_settings

_MOST_IDEAS, _MOST_ROWS = 5, 2_000


@dataclass(frozen=True)
class CheckResult:
    """A recipe that is only `loaded` could not be exercised on these rows. That is no failure, and no proof."""

    name: str
    status: Literal["passed", "loaded", "failed"]
    message: str
    kind: str = ""

    @property
    def passed(self) -> bool:
        return self.status != "failed"


class NotExercised(Exception):
    """The rows give the recipe nothing to do."""


@dataclass(frozen=True)
class Bench:
    """The rows to try recipes on: the user's `table` or made-up ones. With no `target`, one is made up too."""

    table: pl.DataFrame | None = None
    target: str | None = None

    @cached_property
    def rows(self) -> pl.DataFrame:
        return sample_table() if self.table is None else typed_table(self.table, [], strays=False)

    def problems(self, tasks: tuple[str, ...] = TASKS) -> list[Problem]:
        if self.table is None:
            return [_sample_problem(task) for task in tasks]
        table = self.table.head(_MOST_ROWS)
        if self.target is None:
            return [_with_made_up_target(table, task, keep_columns=table.columns) for task in tasks]
        problem = _problem(table, target=self.target, keep_columns=table.columns)
        if problem.task.name not in tasks:
            raise NotExercised(f"it is for {' and '.join(tasks)}, and {self.target!r} makes a {problem.task.name} task")
        return [problem]


def check_recipes(path: Any, data: Any = None, target: str | None = None) -> list[CheckResult]:
    """One result for each recipe in a file or folder. An object, or a list of any of these, will do too.

    Recipes are tried on made-up awkward rows or, for those that need columns of their own, on `data` and any `target`.
    """
    with Workers(1) as aside:
        return check_on(aside, path, data, target)


def check_on(aside: Workers, path: Any, data: Any = None, target: str | None = None) -> list[CheckResult]:
    bench, results = Bench(None if data is None else load_table(data), target), []
    if target is not None:
        if bench.table is None:
            raise TabpilotError(f"The target {target!r} is named, but no data is given.")
        bench.problems()  # A mistake here is the caller's, and must not be blamed on a recipe.
    for origin in origins(path if isinstance(path, list | tuple) else [path]):
        try:
            cards = call_aside(aside, origin_name(origin), read_cards, origin)
        except RecipeError as error:
            results.append(CheckResult(origin_name(origin), "failed", str(error)))
            continue
        for card in cards:
            try:
                results.append(call_aside(aside, card.name, _check_card, card, bench, seconds=PATIENCE))
            except RecipeError as error:
                results.append(CheckResult(card.name, "failed", str(error), card.kind))
    return results


def exercise(recipe: Transformer | Learner, problems: list[Problem]) -> None:
    """Raises `Broken` or `RecipeError` for a fault, and `NotExercised` if no problem made the recipe do anything."""
    run: Callable = _transformer_outputs if isinstance(recipe, Transformer) else _learner_outputs
    outputs = [output for place, problem in enumerate(problems) for output in run(recipe, problem, place)]
    if not outputs:
        raise NotExercised(f"it needs {recipe.card.inputs if hasattr(recipe, 'card') else 'other columns'}")
    if isinstance(recipe, Transformer) and all(len(np.unique(column)) == 1 for one in outputs for column in one.T):
        raise NotExercised("it gives a constant on these rows")


def _transformer_outputs(recipe: Transformer, problem: Problem, place: int) -> Iterator[np.ndarray]:
    if place and not recipe.reads_target and hasattr(recipe, "card"):
        return  # The task makes no difference to it.
    ideas = list(islice(recipe.propose(problem.features, problem.task, len(problem.y)), 100))
    for pick in np.unique(np.linspace(0, len(ideas) - 1, min(len(ideas), _MOST_IDEAS)).round().astype(int)):
        training, new = (problem.idea_rows(ideas[pick], {}, rows) for rows in _halves(problem))
        yield check_transformer(ideas[pick].recipe, training, new)


def _learner_outputs(recipe: Learner, problem: Problem, place: int) -> Iterator[np.ndarray]:
    proposals = list(recipe.propose(Brief(problem.task, len(problem.y) // 2, problem.features, seconds=0.2)))
    for learner in [proposal.recipe for proposal in proposals[:2]]:
        training, new = (problem.rows(problem.features, {}, r, table=learner.reads_table) for r in _halves(problem))
        yield check_learner(learner, training, new)


def _check_card(card: Card, bench: Bench) -> CheckResult:
    made_up = bench.table is None
    try:
        with Leash(memory=0.5 * machine.memory()).held():
            message = _CHECKS[card.kind](card, bench)
        return CheckResult(card.name, "passed", message, card.kind)
    except NotExercised as reason:
        why = str(reason)
    except (Broken, RecipeError) as error:
        if made_up and (column := missing_column(card, error)):
            why = f"it needs {column}"
        elif made_up and not card.testable:
            why = f"its author says that made-up rows will not do, and they did not ({error})"
        else:
            place = where_to_look(card) if isinstance(error, Broken) else ""
            return CheckResult(card.name, "failed", f"{error}{place}", card.kind)
    advice = " Give data of your own (--data) to try it." if made_up else ""
    return CheckResult(card.name, "loaded", f"Loaded but not exercised: {why}.{advice}", card.kind)


def _check_fitted(card: Card, bench: Bench) -> str:
    if FORECAST in card.tasks:
        raise NotExercised("it is for time series, so only a forecast can try it")
    card = probed(card)
    exercise(adapt(card), bench.problems(card.tasks))
    notes = [
        *["It may read the target, so it is cross-fitted."] * (card.reads_target is not False),
        *["Missing numbers reach it as their training means."] * bool(card.fills_gaps),
    ]
    return " ".join(["Shapes, gaps, new categories, single rows and saving are in order.", *notes])


def _check_scorer(card: Card, bench: Bench) -> str:
    for problem in bench.problems(card.tasks):
        y, task = problem.y, problem.task
        rows = typed_table(problem.parsed, [], strays=False) if card.reads_rows else None
        good, bad = good_and_bad(task, y)
        best, again, worst = (score(card, task, y, p, None, rows) for p in (good, good, bad))
        if not np.isfinite([best, worst]).all():
            raise Broken(f"It gives {best} for good predictions and {worst} for random ones.")
        if not math.isclose(best, again):
            raise Broken(f"It gives {best} and then {again} for the same predictions.")
        if best == worst:
            raise Broken(f"It gives {best} for good and for random predictions alike.")
        if card.greater_is_better not in (None, best > worst):
            raise Broken(f"Its direction is wrong: good predictions score {best:.4g}, and random ones {worst:.4g}.")
    return f"Good predictions score {'higher' if best > worst else 'lower'} than random ones."


def _check_data(card: Card, bench: Bench) -> str:
    with blame(card.name), warnings.catch_warnings(record=True) as noticed:
        warnings.simplefilter("always", TabpilotWarning)
        made = card.code.load()(bench.rows.clone())
    tables = list(made.values()) if isinstance(made, dict) else [made]
    if not tables:
        raise NotExercised("it makes no table from these rows")
    shapes = ", ".join(f"{counted(table.height, 'row')} × {counted(table.width, 'column')}" for table in tables)
    notes = [one.message.finding.message for one in noticed if isinstance(one.message, TabpilotWarning)]
    return " ".join([f"It makes {shapes}.", *notes])


_CHECKS = {"transformer": _check_fitted, "model": _check_fitted, "scorer": _check_scorer, "data": _check_data}


def _halves(problem: Problem) -> list[np.ndarray]:
    return np.split(np.arange(len(problem.y)), [len(problem.scheme.training)])


def _problem(table: pl.DataFrame, **settings: Any) -> Problem:
    """The first half trains, as in a real run with a validation table."""
    half = len(table) // 2
    study = Study.of({"training": table[:half], "validation": table[half:]}, make_settings(**settings))
    return replace(study.problems[0], parsed=study.data.parsed)


def _with_made_up_target(table: pl.DataFrame, task: str, **settings: Any) -> Problem:
    target = pl.Series("made-up target", np.resize(sample_target(task), len(table)))
    return _problem(table.with_columns(target), target=target.name, task=task, **settings)


@cache
def _sample_problem(task: str) -> Problem:
    return _with_made_up_target(sample_table(), task, column_kinds=KINDS)
