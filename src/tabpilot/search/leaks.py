"""Columns that give the target away."""

from collections.abc import Iterable

import numpy as np

from tabpilot.findings import Finding
from tabpilot.recipes.views import strongest
from tabpilot.scoring.steps.lookup import number_rows
from tabpilot.search.problem import Problem
from tabpilot.search.screening import bin_values
from tabpilot.search.trials import Trial
from tabpilot.splits.folds import sample_rows
from tabpilot.tasks.base import Task

_FEWEST = 30


def find_suspects(problem: Problem) -> dict[str, float]:
    """Each column that alone predicts the target almost perfectly, with the share of variance that it leaves.

    A row is predicted by the other rows of its level or bin, leaving out its own group's. Numbers are taken as ranks,
    so skew cannot hide a leak.
    """
    training = problem.scheme.training
    rows = training[sample_rows(problem.task.strata(problem.y[training]), 10_000, 0)[0]]
    likeliest = strongest(problem.rows(problem.features, {}, rows), 300)
    columns = [(problem.features[i].sources[0], problem.features[i].kind, problem.block[:, i]) for i in likeliest]
    return suspects_among(problem.task, problem.y, rows, columns, problem.scheme.groups)


def suspects_among(
    task: Task,
    y: np.ndarray,
    rows: np.ndarray,
    columns: Iterable[tuple[str, str, np.ndarray]],
    groups: np.ndarray | None = None,
) -> dict[str, float]:
    """The same, on some `rows` of columns that are each given as a name, a kind and values."""
    if len(rows) < _FEWEST or np.ptp(y[rows]) == 0:
        return {}
    y, regression = y[rows], task.link == "identity"
    ideal = _ranks(y)[None] if regression else task.ideal(y).T[:30]
    ideal = ideal - ideal.mean(axis=1, keepdims=True, dtype=float)
    spread = (ideal**2).sum() + 1e-30
    suspects, units = {}, np.unique(rows if groups is None else groups[rows], return_inverse=True)[1].astype(np.float32)
    for name, kind, values in columns:
        left = 1.0
        if kind == "category":
            bins = np.nan_to_num(values[rows] + 1).astype(np.intp)
        else:
            witnesses = number_rows(np.column_stack([units, values[rows]])).max() + 1
            bins = bin_values(values[rows], int(np.clip(witnesses // 8, 8, 256)))
            if regression and witnesses >= _FEWEST:  # A small table's bins are too coarse to show even a copy.
                ranks = _ranks(values[rows])
                left -= (ranks @ ideal[0]) ** 2 / (ranks @ ranks + 1e-30) / spread
        own = number_rows(np.column_stack([units, bins.astype(np.float32)]))
        others = np.maximum(np.bincount(bins)[bins] - np.bincount(own)[own], 1)
        errors = (t - (np.bincount(bins, t)[bins] - np.bincount(own, t)[own]) / others for t in ideal)
        left = min(left, sum(error @ error for error in errors) / spread)
        if left < (0.02 if regression else 0.06):
            suspects[name] = left
    return suspects


def _ranks(values: np.ndarray) -> np.ndarray:
    ranks = np.searchsorted(np.sort(values), values)
    return ranks - ranks.mean()


def others_fall_short(problem: Problem, baseline: Trial, without: Trial, left_by_suspects: float) -> bool:
    """Whether the model `without` the suspects clearly beats the baseline, yet is nowhere near them."""
    rows = problem.scheme.search
    ideal, w = problem.task.ideal(problem.learnable[rows]), problem.fit_weight[rows]
    guessed, modelled = (((ideal - trial.output[rows]) ** 2).sum(axis=1) * w for trial in (baseline, without))
    gain = guessed - modelled
    clearly_better = gain.mean() > max(2.5 * gain.std() / len(rows) ** 0.5, 0.02 * guessed.mean())
    return bool(clearly_better and modelled.sum() / guessed.sum() > max(0.12, 5 * left_by_suspects))


def leak_finding(column: str, target: str, dropped: bool) -> Finding:
    said = f"Column {column!r} alone predicts {target!r} almost perfectly, so it may hold the answer. "
    if dropped:
        action = (
            "The other columns predict well but far less so, and it is left out. To use it, name it in keep_columns."
        )
    else:
        action = "It is kept, and the score rests on it. If it is not known when you predict, name it in drop_columns."
    return Finding("leak", (column,), said + action)
