"""A multilayer perceptron on learnt embeddings, in the manner of RealMLP (Holzmüller and others, 2024).

Each number is embedded by a sum of cosines of its rank, and each category by a free vector for each level. Both are
tables, so a trained network is a `Curves` step and a `Network` step, and needs no deep-learning library.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tabpilot.builtin.models.backprop import Backprop
from tabpilot.builtin.models.boosting import LINKS, choose_objective
from tabpilot.builtin.models.optimiser import BAND, turns
from tabpilot.recipes.contracts import Brief, Control, Feature, Fitted, Learner, Proposal, Rows
from tabpilot.recipes.views import strongest
from tabpilot.scoring.steps import Chain, Curves, Select
from tabpilot.scoring.steps.base import apply_in_parts, by_feature
from tabpilot.scoring.steps.dense import locate
from tabpilot.splits.folds import spaced
from tabpilot.tasks.base import invert_link

_MOST_FEATURES, _CHECKS, _PATIENCE = 150, 24, 10
_USUAL_TRAVEL = 53
"""The rate times the steps of a run that gets `decay` as it is given."""


@dataclass(frozen=True)
class MLP(Learner):
    """`smoothness` is how fast the cosines fade with frequency. Stopping early counts checks, 24 to a full run."""

    width: int = 128
    layers: int = 2
    depth: int = 4
    knots: int = 40
    steps: int = 2000
    batch: int = 128
    rate: float = 0.018
    decay: float = 0.15
    dropout: float = 0.1
    smoothness: float = 1.25
    multiplicative: bool = True
    name, stops_early = "mlp", True

    def propose(self, brief: Brief) -> Iterable[Proposal]:
        plain = replace(self, dropout=self._most_dropout(brief) / 2)
        yield plain._sized("MLP", brief, 0.35, 0.9)
        if self._rewards_detail(brief):
            yield replace(plain, knots=160, smoothness=0.6)._sized("MLP, fine", brief, 0.45, 0.55)

    def suggest(self, trial: Any, brief: Brief) -> Proposal:
        variant = replace(
            self,
            layers=trial.suggest_int("layers", 2, 3),
            depth=trial.suggest_categorical("depth", [4, 8]),
            rate=trial.suggest_float("rate", 0.008, 0.035, log=True),
            decay=trial.suggest_float("decay", 0.04, 0.4, log=True),
            dropout=trial.suggest_float("dropout", 0.0, self._most_dropout(brief)),
            smoothness=trial.suggest_float("smoothness", 0.5 if self._rewards_detail(brief) else 0.9, 2.0),
            knots=trial.suggest_categorical("knots", [40, 160]) if self._rewards_detail(brief) else 40,
        )
        return variant._sized("MLP, tuned", brief, 1, 0.5, trial.suggest_float("length", 0.5, 3, log=True))

    def _rewards_detail(self, brief: Brief) -> bool:
        return (brief.pace or 0) > 25 and brief.rows > 5_000

    def _most_dropout(self, brief: Brief) -> float:
        """Dropout jitters the size of a prediction, which a regression pays for directly."""
        return 0.04 if brief.task.link == "identity" else 0.3

    def _sized(self, label: str, brief: Brief, share: float, promise: float, length: float = 1.0) -> Proposal:
        """The widest network that can be trained for long enough, or the narrowest for as long as there is."""
        batch = 128 if brief.rows < 3_000 else 256 if brief.rows < 60_000 else 512
        epochs = float(np.clip(3 * (brief.pace or 8), 20, 120))
        wanted = int(length * max(200, epochs * brief.rows / batch))
        for width, room in ((256, 0.6 * (brief.rows > 5_000)), (128, 1.5), (64, 0)):
            wide = replace(self, width=width, batch=batch, steps=wanted)
            if (seconds := wide._seconds(brief)) <= room * share * brief.seconds:
                break
        recipe = replace(wide, steps=int(np.clip(wanted * share * brief.seconds / seconds, 150, wanted)))
        return Proposal(label, recipe, recipe._seconds(brief), promise)

    def _seconds(self, brief: Brief) -> float:
        features = min(len(brief.features), _MOST_FEATURES)
        inputs = features * self.depth + (self.layers - 1) * self.width
        weights = self.width * (inputs + brief.task.width)
        step = 3e-5 + 1.4e-9 * self.knots**2 * features + weights * (1e-10 * self.batch + 1.2e-11 * (self.width + BAND))
        turn = 6e-8 * math.ceil(inputs / BAND) * (self.width**2 + BAND**2)
        return 0.02 + self.steps * step + turns(self.steps) * turn

    def fit(self, rows: Rows, control: Control) -> Fitted:
        link = LINKS[choose_objective(rows, control.loss, self.multiplicative)]
        select = Select(strongest(rows, _MOST_FEATURES))
        x = select.apply(rows.x) if len(rows.features) > _MOST_FEATURES else rows.x
        ideal = rows.task.ideal(rows.y)
        sample = x[spaced(len(x), 10_000)].T
        embeddings = [
            self._embedding(rows.features[c], values) for c, values in zip(select.columns, sample, strict=True)
        ]
        knots, shapes = (np.array(part, np.float32) for part in zip(*embeddings, strict=True))
        positions, weight = locate(by_feature(x), knots), rows.weight.astype(np.float32)

        rng = np.random.default_rng(control.seed)
        start = invert_link(link, rows.mean_output[None])[0]
        sizes = [*[self.width] * self.layers, rows.task.width]
        absolute = link == "identity" and control.loss in ("absolute", "relative")
        net = Backprop(shapes, self.depth, sizes, start, link, absolute, self.dropout, self.steps, rng)
        # A fixed rate of decay would make a long run forget as fast as it learns.
        decay = self.decay * min(2, _USUAL_TRAVEL / (self.rate * self.steps))
        batches = _batches(len(x), min(self.batch, len(x)), rng)

        best, best_loss, best_check = None, math.inf, 0
        for check in range(1, min(control.iterations or _CHECKS, _CHECKS) + 1):
            for _ in range(math.ceil(self.steps / _CHECKS)):
                batch = next(batches)
                net.learn(positions[batch], ideal[batch], weight[batch], self.rate, decay)
            table, network = net.averaged()
            step = Chain((select, Curves(knots, table), network))
            loss = float(-check)
            if stop := control.stop:
                losses = rows.task.losses(stop.y, apply_in_parts(step, stop.x))
                loss = (np.sqrt(losses) if absolute else losses) @ stop.weight
            if best is None or loss < best_loss:
                best, best_loss, best_check = step, loss, check
            if check - best_check >= _PATIENCE or control.late:
                break
        assert best
        return Fitted(best, best_check, effort=check / _CHECKS)

    def _embedding(self, feature: Feature, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A feature's knots, and the shapes over them that its table is a weighted sum of. The last row is missing."""
        if feature.kind == "category":
            return np.arange(self.knots), np.eye(self.knots + 1)
        known = values[~np.isnan(values)].astype(float) if not np.isnan(values).all() else np.zeros(1)
        knots = np.unique(known)
        if len(knots) > self.knots:
            ends = [0, 0.002, 0.008, 0.992, 0.998, 1]
            levels = np.append(ends, np.linspace(0.02, 0.98, self.knots - len(ends)))
            knots = np.unique(np.quantile(known, levels, method="nearest"))
        count = len(knots)
        shapes = np.zeros((self.knots + 1, self.knots + 1))
        z = (knots - known.mean()) / (known.std() or 1)
        shapes[:count, 0] = 1.5 * z / np.sqrt(1 + z * z / 25)
        frequency = np.arange(1, count)
        shapes[:count, 1:count] = np.cos(np.pi * np.outer(np.arange(count) + 0.5, frequency) / count)
        shapes[:, 1:count] *= 0.7 * frequency**-self.smoothness
        shapes[-1, -1] = 1
        return np.append(knots, np.full(self.knots - count, np.inf)), shapes


def _batches(rows: int, size: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    while True:
        yield from rng.permutation(rows)[: rows - rows % size].reshape(-1, size)
