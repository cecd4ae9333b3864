"""Making readings: each is fitted once, computed by all the workers together, and then mapped by each."""

import time
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from tabpilot.recipes.contracts import Feature, Idea
from tabpilot.search.problem import Derived, Problem
from tabpilot.search.runner import Runner


def fit_reading(runner: Runner, idea: Idea, seconds: float) -> Derived:
    """A download may take as long as it likes, but no more than half of a time limit."""
    if not idea.recipe.fetches:
        return runner.call(_fit, idea, seconds=seconds).result()
    deadline = runner.budget.deadline
    timeout = min((deadline - time.time()) / 2, 1e6)
    return runner.workers.submit(_fit, runner.shared, idea, timeout=timeout, deadline=deadline).result()


def compute_reading(runner: Runner, derived: Derived, seconds: float) -> tuple[Any, float]:
    """A stand-in for the reading of every row, and the seconds that one row takes."""
    problem, count = runner.problem, int(np.clip(seconds / 0.5, 1, runner.workers.count))
    # Copies of a text go to the same worker, which then reads it once.
    owner = problem.parsed[derived.inputs[-1].sources[0]].hash().to_numpy() % count
    shares = [np.flatnonzero(owner == worker) for worker in np.unique(owner)]
    calls: list[Future] = [runner.call(_compute, derived, rows, seconds=seconds) for rows in shares]
    parts, row_seconds = zip(*(call.result() for call in calls), strict=True)
    column = pl.concat(parts)[np.argsort(np.concatenate(shares))]
    path = runner.journal.folder / f"scratch/reading-{len(runner.journal.readings)}"
    return replace(runner.workers.share(column.to_arrow(), path), kept=False), min(row_seconds)


def _fit(problem: Problem, idea: Idea) -> Derived:
    rows = problem.idea_rows(idea, {}, problem.scheme.training)
    sources = tuple(dict.fromkeys(source for feature in idea.inputs for source in feature.sources))
    output = Feature(idea.recipe.names(rows, 1)[0], idea.recipe.gives, sources, len(rows))
    return Derived(idea.recipe.name, idea.recipe.options, idea.inputs, (output,), idea.recipe.fit(rows))


def _compute(problem: Problem, derived: Derived, rows: np.ndarray) -> tuple[Any, float]:
    step = derived.step
    x = problem.rows(derived.inputs, {}, rows, target=False, table=step.reads_table).x
    column, seconds = step.apply(x), []
    for row in range(min(len(rows), 9)):
        started = time.perf_counter()
        step.apply(x[row : row + 1])
        seconds.append(time.perf_counter() - started)
    return column, float(np.median(seconds))
