"""A trial: one candidate fitted on every split."""

import math
import time
import timeit
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tabpilot.archive import Stored, array_bytes
from tabpilot.recipes.contracts import Control, Feature, Fitted, Learner, Rows
from tabpilot.recipes.views import strongest
from tabpilot.scoring.steps import Block, Chain, Mean, Select, Step
from tabpilot.search.problem import Makers, Problem
from tabpilot.splits.folds import sample_rows, spaced
from tabpilot.splits.scheme import Split


@dataclass(frozen=True, eq=False)
class Candidate(Stored):
    """All that is needed to fit a model again. `seconds` is what one fit is expected to take on a reference core.

    A `probing` candidate also predicts rows that it trained on, so that features can be screened on all rows.
    Each fit reads only the `most_features` that look strongest on its own training rows.
    """

    label: str
    recipe: str
    options: dict[str, Any]
    features: tuple[Feature, ...]
    seconds: float = 0.0
    rows: int | None = None
    repeat: int = 0
    seed: int = 0
    probing: bool = False
    most_features: int | None = None


@dataclass(frozen=True, eq=False)
class Trial(Stored):
    """`output` has a row for each row of the problem, out of fold wherever the scheme holds that row out.

    `seconds` is the time of all its fits, and `work` the same as the budget counts it, with no clock involved.
    It has `copies` fold models, each of which has this `row_seconds`, `size` and `cost` and can be shipped alone.
    `spread` is about how much more loss one of them has than their mean.
    """

    number: int
    target: str
    candidate: Candidate
    failure: str | None = None
    output: Block = field(default_factory=lambda: np.empty((0, 0), np.float32))
    score: float = math.nan
    seconds: float = 0.0
    work: float = 0.0
    row_seconds: float = 0.0
    size: int = 0
    cost: float = 1.0
    copies: int = 1
    spread: float = 0.0
    iterations: tuple[int | None, ...] = ()
    cut_short: bool = False
    pace: float | None = None
    importance: np.ndarray | None = None
    rules: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.number} {self.candidate.label}"


@dataclass(frozen=True)
class Fit:
    """`output` is for `rows`, and `sample` for a few rows that are the same in every split that ships."""

    fitted: Fitted
    rows: np.ndarray
    output: Block
    sample: Block | None
    seconds: float
    row_seconds: float
    late: bool


def fit_split(
    problem: Problem, makers: Makers, candidate: Candidate, index: int, iterations: int | None, allowance: "Allowance"
) -> Fit:
    """Runs in a worker."""
    learner = problem.registry.learners[candidate.recipe].with_options(candidate.options)
    split = problem.scheme.repeats[candidate.repeat][index]
    started, used, deadline = time.perf_counter(), time.process_time(), allowance.deadline_from_now()

    def rows(which: np.ndarray) -> Rows:
        place = (candidate.repeat, index)
        return problem.rows(candidate.features, makers, which, split=place, table=learner.reads_table)

    seed = (candidate.seed + 7919 * index) % 2**31
    kept, weight = sample_rows(problem.task.strata(problem.y[split.train]), candidate.rows, seed)
    stop = rows(split.stop[spaced(len(split.stop), 50_000)]) if len(split.stop) and learner.stops_early else None
    control = Control(seed, problem.loss, stop, iterations, deadline, allowance.threads)
    training = rows(split.train[kept])
    training = replace(training, weight=training.weight * weight / weight.mean())
    narrow = len(candidate.features) > (candidate.most_features or math.inf) and not learner.reads_table
    fitted = _fit_narrowed(learner, training, control, candidate) if narrow else learner.fit(training, control)
    late = control.late

    asked = split.held
    if candidate.probing and index == 0:
        asked = np.concatenate([asked, split.train[problem.scheme.fold[split.train] < 0]])
    parts = np.array_split(asked, len(asked) * max(len(candidate.features), 200) // 4_000_000 + 1)
    output = [fitted.step.apply(rows(part).x) for part in parts if len(part)] or [np.empty((0, problem.task.width))]
    one = training.take(np.arange(1)).x
    if not all(np.isfinite(part).all() for part in [*output, fitted.step.apply(one)]):
        raise ValueError("Some of its predictions are missing or infinite.")
    row_seconds = min(timeit.repeat(lambda: fitted.step.apply(one), number=1, repeat=3))
    common = problem.scheme.training[spaced(len(problem.scheme.training), 200)]
    sample = fitted.step.apply(rows(common).x) if split.ships else None
    seconds = max(time.perf_counter() - started, time.process_time() - used)  # What one thread would have taken.
    return Fit(fitted, asked, np.concatenate(output), sample, seconds, row_seconds, late)


def _fit_narrowed(learner: Learner, rows: Rows, control: Control, candidate: Candidate) -> Fitted:
    directed = np.flatnonzero([feature.direction for feature in rows.features])
    select = Select(np.union1d(strongest(rows, candidate.most_features or 0), directed))
    features = tuple(rows.features[column] for column in select.columns)

    def narrowed(part: Rows) -> Rows:
        return replace(part, x=select.apply(part.x), features=features)

    fitted = learner.fit(narrowed(rows), replace(control, stop=control.stop and narrowed(control.stop)))
    importance = None if fitted.importance is None else np.bincount(select.columns, fitted.importance, rows.x.shape[1])
    return replace(fitted, step=Chain((select, fitted.step)), importance=importance)


@dataclass(frozen=True)
class Allowance:
    """A fit may take `seconds`, and no more than an equal part of the time to `deadline` with `waves` still to go."""

    seconds: float = math.inf
    deadline: float = math.inf
    waves: int = 1
    threads: int = 1

    def deadline_from_now(self) -> float:
        now = time.time()
        return now + min(self.seconds, 0.9 * (self.deadline - now) / self.waves)


def planned_splits(splits: tuple[Split, ...], stops_early: bool) -> list[int]:
    """A split that exists only to find the number of iterations is of no use to a learner that has none."""
    return [i for i, split in enumerate(splits) if stops_early or split.ships or len(split.held)]


def run_trial(
    problem: Problem, candidate: Candidate, number: int, submit: Callable[[int, int | None, int], Future]
) -> tuple[Trial, Step]:
    """Fit the splits that stop early, and then those that take their number of iterations from them.

    `submit(index, iterations, fits still to start)` starts one fit.
    """
    splits = problem.scheme.repeats[candidate.repeat]
    stops_early = problem.registry.learners[candidate.recipe].stops_early
    order = planned_splits(splits, stops_early)
    leaders = [i for i in order if len(splits[i].stop) or not stops_early]
    futures = {i: submit(i, None, len(order) - place) for place, i in enumerate(leaders)}
    try:
        fits: dict[int, Fit] = {i: future.result() for i, future in futures.items()}
        for i in order[len(leaders) :]:
            # The count never comes from the rows that this fit will be judged on.
            others = [j for j in leaders if not np.array_equal(splits[j].stop, splits[i].held)]
            counts = [
                (fits[j].fitted.iterations or 1) * (len(splits[i].train) / len(splits[j].train)) ** 0.5 for j in others
            ]
            futures[i] = submit(i, round(float(np.mean(counts))), len(order) - len(futures))
        fits = {i: future.result() for i, future in futures.items()}
    finally:
        for future in futures.values():
            future.cancel()

    output = np.full((len(problem.y), problem.task.width), np.nan, np.float32)
    for fit in fits.values():
        output[fit.rows] = fit.output
    shipped = [fits[i] for i in order if splits[i].ships]
    copies = _fold_models([fit.fitted.step for fit in shipped])
    paces = [fits[i].fitted.pace or 0 for i in leaders]
    trial = Trial(
        number,
        problem.task.target,
        candidate,
        output=output,
        seconds=sum(fit.seconds for fit in fits.values()),
        work=candidate.seconds * sum(fit.fitted.effort for fit in fits.values()),
        row_seconds=float(np.mean([fit.row_seconds for fit in shipped])),
        size=sum(map(array_bytes, copies)) // len(copies),
        cost=0.1 + sum(copy.cost() for copy in copies) / len(copies),
        copies=len(copies),
        spread=problem.task.disagreement(np.array([fit.sample for fit in shipped], float)) if copies[1:] else 0.0,
        iterations=tuple(fit.fitted.iterations for fit in fits.values()),
        cut_short=any(fit.late for fit in fits.values()),
        pace=float(np.mean(paces)) or None,
        # From a fit that never saw the audit rows, since columns are ranked and dropped by it.
        importance=next((fits[i].fitted.importance for i in reversed(order) if len(splits[i].held)), None),
        rules=tuple(shipped[0].fitted.rules) if len(shipped) == 1 else (),
    )
    return trial, Mean(copies)


def _fold_models(steps: list[Step]) -> tuple[Step, ...]:
    """Kept apart, unless their mean is no larger than one of them."""
    mean = Mean.of(steps)
    return (mean,) if array_bytes(mean) <= 1.2 * array_bytes(steps[0]) else tuple(steps)
