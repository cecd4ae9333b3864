"""Linear models of text: on n-grams, on an encoder's embeddings beside them, and on word vectors."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from typing import Any

import numpy as np

from tabpilot.builtin.text.base import FOR_ENCODERS, TextLearner, Texts, characters
from tabpilot.builtin.text.design import Scaling
from tabpilot.builtin.text.dual import ABSOLUTE, LOGISTIC, SQUARED, Solver
from tabpilot.builtin.text.readers import ColumnReader, EncoderReader, NGramReader
from tabpilot.builtin.text.word_vectors import Method, WordVectorReader
from tabpilot.recipes.contracts import Brief, Control, Fitted, Idea, Proposal, Rows
from tabpilot.tasks.base import Link, Task, apply_link, invert_link

_GROWTH, _SWEEPS, _USUAL_STEPS, _MOST_STEPS = 1.6, 2, 5, 18
_MANY_CLASSES, _MOST_RATINGS, _MOST_COLUMNS = 10, 20, 50
_MOST_CHARACTERS = 1e7
"""Past this, n-grams of characters would take gigabytes, and there are rows enough to do without them."""
_PREPARATIONS: list[dict[str, Any]] = [
    {"words": 3, "characters": 5, "sentences": True},
    {"roots": "stems", "characters": 0},
    {"stop_words": True, "characters": 3},
    {"standardise": False},
    {"roots": "lemmas", "stop_words": True, "characters": 0},
    {"tfidf": False, "characters": 0},
]
"""Other options of the `NGramReader` to try."""
_ROOT_MODULES = {"stems": "Stemmer", "lemmas": "simplemma"}


@dataclass(frozen=True)
class NGramLinear(TextLearner):
    """A linear model of word and character n-grams, and of the other columns.

    An iteration is a step along a path of ever weaker penalties, so early stopping chooses the penalty.
    `ngrams` are options of the `NGramReader`. `contrast` and `vector_length` are the `Scaling`'s. A target of few
    values, such as a rating, is fitted through a sigmoid if `bounded`: past a point, more praise adds nothing.
    """

    ngrams: dict[str, Any] | None = field(default_factory=dict)
    contrast: float | None = None
    vector_length: float | None = None
    bounded: bool = True
    name, stops_early, interpretability = "text_linear", True, 10

    def propose(self, brief: Brief) -> Iterable[Proposal]:
        yield from self._with_columns("N-grams", brief, 1.0)
        for options in _PREPARATIONS:
            if "roots" not in options or find_spec(_ROOT_MODULES[options["roots"]]):
                label = "N-grams, " + ", ".join(f"{name}={value}" for name, value in options.items())
                yield from replace(self, ngrams=options)._with_columns(label, brief, 0.3 if "words" in options else 0.2)

    def suggest(self, trial: Any, brief: Brief) -> Proposal | None:
        return next(iter(self._drawn(trial, brief)._with_columns("N-grams, tuned", brief, 0.5)), None)

    def readings(self, texts: Texts, rows: int) -> tuple[Idea, ...]:
        return () if self.ngrams is None else (Idea(self._reader(texts, rows), texts),)

    def fit_seconds(self, texts: Texts, task: Task, rows: int) -> float:
        entries = 0 if self.ngrams is None else self._reader(texts, rows).entries(texts)
        dense = 0 if self.name == NGramLinear.name else 400 * len(texts)
        sweep = entries * (1.2e-9 * min(task.width, 8) + 1.5e-10 * task.width) + 1.5e-10 * (dense + 200) * task.width
        return 0.02 + rows * (3e-6 + 1.5e-8 * entries + 5e-9 * dense + _expected_steps(task) * _SWEEPS * sweep)

    def fit(self, rows: Rows, control: Control) -> Fitted:
        link, loss, (low, high) = self._objective(rows, control)
        ideal, many = (rows.task.ideal(rows.y) - low) / (high - low), rows.task.width > _MANY_CLASSES
        contrast = (0.0 if many else 0.6) if self.contrast is None else self.contrast
        scaling, x = Scaling.fit(rows, ideal, contrast, self.vector_length or (2.0 if many else 0.8))
        start = invert_link(link, (rows.mean_output[None] - low) / (high - low))[0]
        solver, rng = Solver.of(x, ideal, start, loss), np.random.default_rng(control.seed)
        stop = control.stop and scaling.design(control.stop)
        cost = (0.25 if loss == LOGISTIC else 0.04) * max(1, rows.task.width / 5)

        best, best_error = 0, math.inf
        for done in range(1, 1 + (_MOST_STEPS if stop else control.iterations or _USUAL_STEPS)):
            for _ in range(_SWEEPS):
                solver.sweep(rows.weight * cost * _GROWTH ** (done - 1), rng)
            error = -float(done)  # With no rows to stop on, each step counts as better.
            if stop and control.stop:
                error = _error(control.stop, low + (high - low) * apply_link(link, solver.margins(stop)), loss)
            if error < 0.998 * best_error:
                best, best_error, step = done, error, scaling.step(solver, link, (low, high))
            if done - best >= 2 or control.late:
                break
        return Fitted(step, best, effort=(done + 3) / (_expected_steps(rows.task) + 3))

    def _objective(self, rows: Rows, control: Control) -> tuple[Link, int, tuple[float, float]]:
        if rows.task.link != "identity":
            return rows.task.link, LOGISTIC, (0.0, 1.0)
        if control.loss in ("absolute", "relative"):
            return "identity", ABSOLUTE, (0.0, 1.0)
        if self.bounded and 1 < len(values := np.unique(rows.y)) <= _MOST_RATINGS:
            return "sigmoid", LOGISTIC, (float(values[0]), float(values[-1]))
        return "identity", SQUARED, (0.0, 1.0)

    def _reader(self, texts: Texts, rows: int) -> NGramReader:
        reader = NGramReader(self.settings, **self.ngrams or {})
        return replace(reader, characters=0) if rows * characters(texts) > _MOST_CHARACTERS else reader

    def _drawn(self, trial: Any, brief: Brief) -> "NGramLinear":
        bounded = brief.task.link != "identity" or trial.suggest_categorical("bounded", [True, False])
        return replace(self, contrast=trial.suggest_float("contrast", 0, 1.5 / brief.task.width**0.2), bounded=bounded)

    def _with_columns(self, label: str, brief: Brief, promise: float) -> list[Proposal]:
        plain = [f for f in brief.features if f.kind in ("number", "category") and not f.direction]
        own = tuple(sorted((f for f in plain if f.sources == (f.name,)), key=lambda f: f.name))[:_MOST_COLUMNS]
        return self.sized(label, brief, promise, [Idea(ColumnReader(self.settings), own)] if own else [])


def _expected_steps(task: Task) -> int:
    return 13 if task.width > _MANY_CLASSES else 8


def _error(rows: Rows, output: np.ndarray, loss: int) -> float:
    losses = np.abs(rows.y - output[:, 0]) if loss == ABSOLUTE else rows.task.losses(rows.y, output)
    return float(losses @ rows.weight)


@dataclass(frozen=True)
class EncoderLinear(NGramLinear):
    """A linear model of a pretrained encoder's embeddings, with n-grams or alone."""

    name, modules, extra, interpretability = "text_encoder", FOR_ENCODERS, "text", 6

    def propose(self, brief: Brief) -> Iterable[Proposal]:
        yield from self._with_columns("Encoder and n-grams", brief, 0.97 if self.settings.encoder == "auto" else 1.0)
        yield from replace(self, ngrams=None, vector_length=2.0)._with_columns("Encoder", brief, 0.35)

    def suggest(self, trial: Any, brief: Brief) -> Proposal | None:
        variant = replace(self._drawn(trial, brief), vector_length=trial.suggest_float("length", 0.3, 4, log=True))
        return next(iter(variant._with_columns("Encoder and n-grams, tuned", brief, 0.5)), None)

    def readings(self, texts: Texts, rows: int) -> tuple[Idea, ...]:
        if not (encoder := self.settings.encoder_for(texts)):
            return ()
        return Idea(EncoderReader(self.settings, encoder), texts), *super().readings(texts, rows)


@dataclass(frozen=True)
class WordVectorLinear(NGramLinear):
    """A linear model of the mean of a text's word vectors."""

    ngrams: dict[str, Any] | None = None
    vector_length: float | None = 2.0
    method: Method | None = None
    name, modules, extra, interpretability = "word_vectors", ("gensim",), "text", 6

    def propose(self, brief: Brief) -> Iterable[Proposal]:
        if self.settings.word_vectors:
            yield from self._with_columns("Word vectors", brief, 1.0)
            yield from replace(self, ngrams={}, vector_length=None)._with_columns(
                "Word vectors and n-grams", brief, 0.6
            )
        else:
            yield from self._with_columns("word2vec, skip-gram", brief, 0.22)
            yield from replace(self, method="cbow")._with_columns("word2vec, CBOW", brief, 0.18)

    def suggest(self, trial: Any, brief: Brief) -> None:
        return None

    def readings(self, texts: Texts, rows: int) -> tuple[Idea, ...]:
        method = self.method or ("file" if self.settings.word_vectors else "skip-gram")
        return Idea(WordVectorReader(self.settings, method), texts), *super().readings(texts, rows)
