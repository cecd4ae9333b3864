"""Custom transformers and models on the engine's contracts. Only `fit`, in a worker, runs the user's code."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Self

import numpy as np
import polars as pl

from tabpilot.recipes.cards import ALL, Card, Job
from tabpilot.recipes.contracts import (
    Brief,
    Control,
    Feature,
    FeatureKind,
    Fitted,
    Idea,
    Learner,
    Proposal,
    Rows,
    Transformer,
)
from tabpilot.recipes.limits import Leash
from tabpilot.recipes.outputs import Features, Predictions, fill_gaps
from tabpilot.recipes.views import dense_view
from tabpilot.scoring.steps import Block, Chain, Step
from tabpilot.scoring.steps.custom import Code, Custom, blame
from tabpilot.splits.folds import spaced
from tabpilot.splits.scheme import INNER_FOLDS, InnerFolds
from tabpilot.tasks.base import Task

_MOST_IDEAS, _MOST_SURE, _MOST_VARIANTS = 40, 12, 3
_FIT_SECONDS, _CELL_SECONDS = 0.05, 2e-6


def original_target(task: Task, learnable: np.ndarray) -> np.ndarray:
    """The user's own labels or amounts."""
    if hasattr(task, "classes"):
        labels = np.array(task.classes)
        return (labels.astype(object) if labels.dtype.kind == "U" else labels)[learnable]
    values = task.finish(learnable[:, None])[:, 0]
    return values.round() if np.allclose(values, values.round(), rtol=0, atol=1e-9 * values.std()) else values


def fit_transformer(card: Card, x: pl.DataFrame, job: Job) -> Features:
    """Fit in this process."""
    numbers = [column for column in x if column.dtype.is_float()] if card.fills_gaps else []
    means: dict[str, Any] = {column.name: column.mean() or 0.0 for column in numbers}
    with blame(card.name):
        return Features.of(
            _fit(card, fill_gaps(x, means), job), x[spaced(len(x), 5_000)], means, bool(card.reads_target)
        )


def seed_globally(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002  (Recipes draw from the global generators.)


def _fit(card: Card, x: Any, job: Job) -> Any:
    fit = card.code.load()
    seed_globally(job.seed)
    return fit(x.clone() if isinstance(x, pl.DataFrame) else x, job)


def _job(rows: Rows, y: np.ndarray, variant: int, seed: int = 0) -> Job:
    weight = rows.weight.copy() if np.ptp(rows.weight) > 1e-9 else None
    classes = sorted(rows.task.classes) if hasattr(rows.task, "classes") else None
    return Job(original_target(rows.task, y), weight, classes, [f.name for f in rows.features], variant, seed)


@dataclass(frozen=True)
class AddedTransformer(Transformer):
    """Reads the user's own columns. One that was `asked` for by name is used without being screened.

    Each fit codes its text and picks its outputs afresh, unless it is to do so as an `earlier` one did.
    """

    card: Card = field(repr=False)
    leash: Leash = field(default=Leash(), repr=False)
    asked: bool = field(default=False, repr=False)
    earlier: Features | None = field(default=None, repr=False, compare=False)
    variant: int = 0
    reads_table, interpretability, share = True, 10, 0.4

    def __post_init__(self) -> None:
        reads = self.card.reads_target is not False
        vars(self).update(name=self.card.name, aliases=self.card.aliases, reads_target=reads, cross_fitted=reads)

    def propose(self, features: Sequence[Feature], task: Task, rows: int) -> Iterable[Idea]:
        inputs = self.card.inputs
        if task.name not in self.card.tasks:
            return []
        own = [feature for feature in features if feature.sources == (feature.name,)]
        # In a steady order, so that ranking the features anew does not make the same idea with its inputs swapped.
        groups = [
            group if inputs.columns or inputs.most < ALL else tuple(sorted(group, key=lambda f: f.name))
            for group in islice(inputs.groups(own), _MOST_IDEAS)
        ]
        # No other feature says what a text holds, so there the screen has nothing to save.
        sure = _MOST_SURE if self.asked or inputs.columns or inputs.kinds == ("text",) else 0
        ideas = [
            Idea(replace(self, variant=variant), group, sure=not variant and place < sure)
            for variant in range(min(self.card.variants, _MOST_VARIANTS))
            for place, group in enumerate(groups)
        ]
        # Under a time limit, a slow recipe gets fewer ideas. The screen's own estimate is made for the built-ins.
        each = 1e-6 + self.card.row_seconds * min(rows, 30_000) * (INNER_FOLDS if self.cross_fitted else 2)
        return ideas[: int(np.clip(self.leash.seconds / 2 / each, 2, _MOST_IDEAS))]

    def fit(self, rows: Rows) -> Step:
        # One that does not read the target may still expect one to be there, so it gets a meaningless one.
        y = rows.y if self.reads_target else np.arange(len(rows)) % len(getattr(rows.task, "classes", "ab"))
        self.card.code.load()  # Its imports are not held against it.
        with self.leash.held():
            features = fit_transformer(self.card, rows.x, _job(rows, y, self.variant))
        if self.earlier and self.earlier.width == features.width:
            features = replace(features, kept=self.earlier.kept, levels=self.earlier.levels)
        code = Code.of(self.name, features, self.card.code.source)
        return Custom(code, np.arange(len(rows.features)), table=True)

    def kinds(self, step: Any, width: int) -> list[FeatureKind]:
        texts = step.code.load().levels
        return ["category" if output in texts else "number" for output in range(width)]

    def like(self, step: Any) -> Self:
        return replace(self, earlier=step.code.load())

    def cross_fit(self, rows: Rows, folds: InnerFolds) -> Block:
        return Transformer.cross_fit(self if self.earlier else self.like(self.fit(rows)), rows, folds)

    def names(self, rows: Rows, width: int) -> list[str]:
        inputs = [feature.name for feature in rows.features]
        shown = ", ".join(inputs) if len(inputs) <= 4 else f"{inputs[0]} and {len(inputs) - 1} more"
        name = f"{self.name}{f' #{self.variant + 1}' if self.variant else ''}({shown})"
        return [name] if width == 1 else [f"{name} {i + 1}" for i in range(width)]


@dataclass(frozen=True)
class AddedLearner(Learner):
    card: Card = field(repr=False)
    leash: Leash = field(default=Leash(), repr=False)
    variant: int = 0
    interpretability, added = 10, True

    def __post_init__(self) -> None:
        vars(self).update(name=self.card.name, aliases=self.card.aliases, reads_table=self.card.view == "table")

    def propose(self, brief: Brief) -> Iterable[Proposal]:
        if brief.task.name in self.card.tasks and self._columns(brief.features):
            yield self._sized(self.name, brief)

    def suggest(self, trial: Any, brief: Brief) -> Proposal | None:
        variant = trial.number + 1
        if variant >= self.card.variants:
            return None
        return replace(self, variant=variant)._sized(f"{self.name} #{variant + 1}", brief)

    def fit(self, rows: Rows, control: Control) -> Fitted:
        columns = self._columns(rows.features)
        rows = replace(rows, features=tuple(rows.features[i] for i in columns))
        if control.loss == "relative" and not self.card.weighs:  # These weights are the metric's, not the user's.
            rows = replace(rows, weight=np.ones(len(rows)))
        view = dense_view(rows) if self.card.view == "dense" else None
        x = view.apply(rows.x) if view else rows.x[:, columns]
        job, first = _job(rows, rows.y, self.variant, control.seed), x[:1] if self.reads_table else x[:1].copy()
        seen = job.classes and sorted(set(job.y.tolist()))
        self.card.code.load()
        with self.leash.held(), blame(self.name):
            predictions = Predictions(_fit(self.card, x, job), rows.task, seen)
            code = Code.of(self.name, predictions, self.card.code.source)
            predictions(first)
        step = Custom(code, np.arange(x.shape[1]) if view else np.array(columns), self.reads_table)
        return Fitted(Chain((view, step)) if view else step)

    def _columns(self, features: Sequence[Feature]) -> list[int]:
        return [features.index(feature) for feature in next(self.card.inputs.groups(features), ())]

    def _sized(self, label: str, brief: Brief) -> Proposal:
        """Nothing is known of its cost, so this is about what a forest in scikit-learn takes."""
        return Proposal(label, self, _FIT_SECONDS + _CELL_SECONDS * brief.rows * len(brief.features), promise=0.7)


def adapt(card: Card, leash: Leash = Leash(), asked: bool = False) -> Transformer | Learner:  # noqa: B008
    return AddedTransformer(card, leash, asked) if card.kind == "transformer" else AddedLearner(card, leash)
