"""Ridge-penalised linear, logistic and Poisson models."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tabpilot.builtin.models.boosting import LINKS, choose_objective
from tabpilot.recipes.contracts import Brief, Control, Feature, Fitted, Learner, Proposal, Rows
from tabpilot.recipes.views import dense_view, dense_width, strongest
from tabpilot.scoring.steps import Basis, Chain, Network, Step
from tabpilot.scoring.steps.dense import EQUALS, MISSING, SCALED
from tabpilot.splits.folds import spaced
from tabpilot.tasks.base import Link, apply_link, invert_link

_MOST_FEATURES, _MOST_CELLS = 200, 2e7


@dataclass(frozen=True)
class Linear(Learner):
    """With `ramps`, each number gets a curve of its own, which makes this an additive model."""

    penalty: float = 3.0
    ramps: int = 0
    multiplicative: bool = True
    name, interpretability, monotonic = "linear", 10, True

    def propose(self, brief: Brief) -> Iterable[Proposal]:
        yield replace(self, ramps=6)._sized("Additive", brief, 0.05, 0.85)
        yield replace(self, penalty=0.3)._sized("Linear", brief, 0.03, 0.82)

    def suggest(self, trial: Any, brief: Brief) -> Proposal:
        variant = replace(
            self,
            penalty=trial.suggest_float("penalty", 0.01, 100, log=True),
            ramps=trial.suggest_categorical("ramps", [0, 4, 12]),
            multiplicative=trial.suggest_categorical("multiplicative", [True, False]),
        )
        return variant._sized("Additive, tuned" if variant.ramps else "Linear, tuned", brief, 1, 0.4)

    def _sized(self, label: str, brief: Brief, share: float, promise: float) -> Proposal:
        each, most = self.row_seconds(brief), self.most_rows(brief.features)
        rows = int(min(max(share * brief.seconds / each, 10_000), most, brief.rows))
        return Proposal(label, self, 0.02 + rows * each, promise, rows if rows < brief.rows else None)

    def row_seconds(self, brief: Brief) -> float:
        return 60 * (self._width(brief.features) * (3e-10 + 4e-11 * brief.task.width) + 1.5e-8 * brief.task.width)

    def most_rows(self, features: Sequence[Feature]) -> int:
        return int(_MOST_CELLS / self._width(features))

    def _width(self, features: Sequence[Feature]) -> int:
        return dense_width(features[:_MOST_FEATURES], ramps=self.ramps)

    def fit(self, rows: Rows, control: Control) -> Fitted:
        link = LINKS[choose_objective(rows, control.loss, self.multiplicative)]
        basis, weights, bias = self._solve(rows, link, control)
        importance = np.bincount(basis.columns, (weights**2).sum(axis=1), len(rows.features))
        step = Chain((basis, Network.linear(weights, bias, link, ceiling_for(link, rows))))
        return Fitted(step, importance=importance, rules=_terms(basis, weights, rows))

    def margin(self, rows: Rows, link: Link, control: Control, share: float) -> Step:
        """The fit before its link, going only `share` of the way from the best constant."""
        rows = rows.take(spaced(len(rows), self.most_rows(rows.features)))
        basis, weights, bias = self._solve(rows, link, control)
        constant, ceiling = invert_link(link, rows.mean_output[None])[0], ceiling_for(link, rows)
        bias = constant + share * (bias - constant)
        return Chain((basis, Network.linear(share * weights, bias, ceiling=math.log(ceiling) if ceiling else None)))

    def _solve(self, rows: Rows, link: Link, control: Control) -> tuple[Basis, np.ndarray, np.ndarray]:
        basis = dense_view(rows, ramps=self.ramps, columns=strongest(rows, _MOST_FEATURES).tolist())
        signs = np.array([feature.direction for feature in rows.features])[basis.columns] * (basis.shapes != MISSING)
        return basis, *fit_linear(basis.apply(rows.x), rows, link, self.penalty, control, signs)


def ceiling_for(link: Link, rows: Rows) -> float | None:
    """Effects that multiply can carry an unusual row far past any target, so stop where only a few rows have been."""
    if link != "exp":
        return None
    ceiling = np.quantile(rows.y, max(0.99, 1 - 5 / len(rows)))
    return float(ceiling if ceiling > rows.y.mean() else rows.y.max())  # Those few may be all that are not zero.


def fit_linear(
    x: np.ndarray, rows: Rows, link: Link, penalty: float, control: Control, signs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """L-BFGS on the link's own loss, whose slope is always the prediction less the ideal. Weights obey `signs`.

    `x` is centred in place, since it may be the largest array that a worker holds.
    """
    from scipy.optimize import Bounds, minimize

    ideal, w = rows.task.ideal(rows.y), rows.weight[:, None].astype(np.float32)
    mean = rows.mean_output
    centre = x.mean(axis=0)
    x -= centre
    ridge = np.append(np.full(len(signs), penalty), 1e-6)[:, None]
    # Steps are taken in units that make the loss about equally curved in every direction.
    curvature = 1.0 if link in ("identity", "exp") else np.maximum(mean * (1 - mean), 1e-4)
    units = (np.append(np.einsum("ij,ij->j", x, x), len(x))[:, None] * curvature + ridge) ** -0.5 * np.ones(len(mean))
    start = invert_link(link, mean[None]).astype(np.float32)

    def loss_and_slope(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(units.shape) * units
        margin = x @ weights[:-1].astype(np.float32) + (start + weights[-1].astype(np.float32))
        p = apply_link(link, margin)
        if link == "identity" and control.loss in ("absolute", "relative"):
            losses = np.hypot(p - ideal, np.float32(0.05))
            slopes = (p - ideal) / losses
        else:
            slopes = p - ideal
            exact = link in ("sigmoid", "softmax")
            losses = (
                rows.task.losses(rows.y, p)[:, None]
                if exact
                else p - ideal * margin
                if link == "exp"
                else slopes**2 / 2
            )
        loss = (losses * w).sum(dtype=float) + (ridge * weights**2).sum() / 2
        slopes *= w
        return loss, ((np.vstack([x.T @ slopes, slopes.sum(axis=0)]) + ridge * weights) * units).ravel()

    sign = np.repeat(np.append(signs, 0), len(mean))
    bounds = Bounds(np.where(sign > 0, 0, -np.inf), np.where(sign < 0, 0, np.inf)) if sign.any() else None
    options = {"maxiter": 100, "ftol": 1e-6}
    found = minimize(
        loss_and_slope,
        np.zeros(units.size),
        jac=True,
        method="L-BFGS-B",
        bounds=bounds,
        callback=control.stop_if_late,
        options=options,
    )
    weights = found.x.reshape(units.shape) * units
    return weights[:-1], start[0] + weights[-1] - centre @ weights[:-1]


def _terms(basis: Basis, weights: np.ndarray, rows: Rows) -> list[str]:
    """The largest effects on the margin, in words."""
    lines = []
    for j in np.argsort(-np.abs(weights).max(axis=1))[:40]:
        feature, centre, span = rows.features[basis.columns[j]], basis.centres[j], 1 / basis.scales[j]
        if basis.shapes[j] == EQUALS:
            when = f"when {feature.name} is {feature.level(int(centre))}"
        elif basis.shapes[j] == MISSING:
            when = f"when {feature.name} is missing"
        elif basis.shapes[j] == SCALED:
            when = f"for each {span:.4g} of {feature.name}"
        else:
            when = f"as {feature.name} goes from {feature.spell(centre)} to {feature.spell(centre + span)}"
        lines.append(f"{', '.join(f'{weight:+.3f}' for weight in weights[j])} {when}")
    return lines
