"""A kernel model: a Gaussian process learns how much each feature matters, then a linear model reads the kernel."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tabpilot.builtin.models.boosting import LINKS, choose_objective
from tabpilot.builtin.models.linear import ceiling_for, fit_linear
from tabpilot.recipes.contracts import Brief, Control, Feature, Fitted, Learner, Proposal, Rows
from tabpilot.recipes.views import dense_view, dense_width, strongest
from tabpilot.scoring.steps import Chain, Distances, Network
from tabpilot.scoring.steps.dense import EQUALS
from tabpilot.scoring.steps.lookup import number_rows

_MOST_FEATURES, _MOST_CELLS, _LEVELS, _PROCESS_STEPS = 100, 20_000_000, 16, 15


@dataclass(frozen=True)
class Kernel(Learner):
    """A Matérn kernel at `centres` points (the Nyström method). Each is a mean of three rows, never a row itself."""

    smoothness: int = 1
    centres: int = 600
    process_rows: int = 500
    penalty: float = 1.0
    multiplicative: bool = True
    name = "kernel"

    def propose(self, brief: Brief) -> Iterable[Proposal]:
        if brief.rows >= 30:
            yield self._sized("Kernel", brief, 0.15, 0.8 if brief.rows < 5_000 else 0.3)

    def suggest(self, trial: Any, brief: Brief) -> Proposal:
        variant = replace(
            self,
            smoothness=trial.suggest_int("smoothness", 0, 2),
            penalty=trial.suggest_float("penalty", 0.15, 2.5, log=True),
            multiplicative=trial.suggest_categorical("multiplicative", [True, False]),
        )
        return variant._sized("Kernel, tuned", brief, 1, 0.4)

    def most_rows(self, features: Sequence[Feature]) -> int:
        return min(20_000, _MOST_CELLS // self.centres)

    def _sized(self, label: str, brief: Brief, share: float, promise: float) -> Proposal:
        width = dense_width(brief.features[:_MOST_FEATURES], _LEVELS)
        for most in (1500, 1000, 700, 500, 350):
            rows = min(brief.rows, replace(self, centres=most).most_rows(brief.features))
            centres, few = min(most, int(0.8 * rows)), min(int(0.7 * most), rows)
            seconds = _PROCESS_STEPS * few**2 * (2.5e-8 + 4e-11 * few + 8e-11 * width) + 1.2e-10 * centres**3
            seconds += rows * centres * (5e-8 + 2e-11 * centres + 3e-9 * brief.task.width) + 0.02
            if seconds <= share * brief.seconds:
                break
        recipe = replace(self, centres=centres, process_rows=few)
        return Proposal(label, recipe, seconds, promise, rows if rows < brief.rows else None)

    def fit(self, rows: Rows, control: Control) -> Fitted:
        link = LINKS[choose_objective(rows, control.loss, self.multiplicative)]
        basis = dense_view(rows, _LEVELS, columns=strongest(rows, _MOST_FEATURES).tolist(), ranks=True)
        x, rng = basis.apply(rows.x), np.random.default_rng(control.seed)
        distinct = rng.permutation(np.unique(number_rows(x), return_index=True)[1])
        few, ideal = distinct[: self.process_rows], rows.task.ideal(rows.y)
        seen = np.log(ideal[few] + 0.2 * ideal.mean()) if link == "exp" else ideal[few]
        owners = np.where(basis.shapes == EQUALS, -1 - basis.columns, np.arange(x.shape[1]))
        scales, noise = _learn_scales(x[few], seen, owners, self.smoothness, control)

        pool = x[distinct[:5000]] * scales
        seeds = pool[: max(1, min(self.centres, int(0.8 * len(pool))))]
        nearest = np.argpartition(Distances(pool).apply(seeds), min(2, len(pool) - 1), axis=1)[:, :3]
        centres = pool[nearest].mean(axis=1) if len(pool) > 3 else pool.mean(axis=0, keepdims=True)
        kernel = Distances(centres, self.smoothness, scales)
        values, vectors = np.linalg.eigh(Distances(centres, self.smoothness).apply(centres))
        kept = values > 2e-5
        whiten = (vectors[:, kept] / np.sqrt(values[kept])).astype(np.float32)
        features = np.empty((len(x), whiten.shape[1]), np.float32)
        for start in range(0, len(x), 1000):
            features[start : start + 1000] = kernel.apply(x[start : start + 1000]) @ whiten

        # A few hundred rows can look free of noise. On the log-odds scale the same signal is several times larger.
        penalty = self.penalty * (max(noise, 0.01) if rows.task.link == "identity" else 0.06 * max(noise, 0.1))
        weights, bias = fit_linear(features, rows, link, penalty, control, np.zeros(features.shape[1]))
        linear = Network.linear(whiten @ weights, bias, link, ceiling_for(link, rows))
        return Fitted(Chain((basis, replace(kernel, double=True), replace(linear, double=True))))


def _learn_scales(
    x: np.ndarray, y: np.ndarray, owners: np.ndarray, smoothness: int, control: Control
) -> tuple[np.ndarray, float]:
    """A scale for each owner's outputs, and the ratio of noise to signal, by the marginal likelihood."""
    from scipy.linalg import lapack
    from scipy.optimize import minimize

    x, y = x.astype(float), (y - y.mean(axis=0)).astype(float)
    owner = np.unique(owners, return_inverse=True)[1]
    typical = -0.5 * np.log(2 * x.var(axis=0).sum() + 1e-9)
    start = np.append(np.full(owner.max() + 1, typical), -1.5)
    outputs = min(y.shape[1], 3)  # Classes are far from independent witnesses.

    def loss_and_slope(logs: np.ndarray) -> tuple[float, np.ndarray]:
        z, noise = x * np.exp(logs[owner]), np.exp(logs[-1])
        d = Distances(z).apply(z).astype(float)
        near = np.exp(-d)
        covariance = near * (1, 1 + d, 1 + d + d * d / 3)[smoothness] if smoothness else near.copy()
        fall = near / np.maximum(d, 1e-3) if smoothness == 0 else near if smoothness == 1 else near * (1 + d) / 3
        covariance.flat[:: len(x) + 1] += noise
        factor = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)[0]
        log_determinant = 2 * np.log(np.abs(factor.diagonal()) + 1e-12).sum()
        inverse = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
        inverse += np.tril(inverse, -1).T
        alpha = inverse @ y
        fit = (alpha * y).sum() + 1e-12
        pull = (inverse.T - alpha @ alpha.T * (len(x) / fit)) * (outputs / 2)
        noise_slope = pull.trace() * noise
        pull *= fall
        by_output = -2 * (pull.sum(axis=1) @ z**2 - (z * (pull @ z)).sum(axis=0))
        spread = np.append(logs[:-1] - logs[:-1].mean(), 0)  # A prior that features matter alike.
        loss = outputs / 2 * (len(x) * np.log(fit) + log_determinant) + spread @ spread / 2
        return loss / 10, (np.append(np.bincount(owner, by_output), noise_slope) + spread) / 10

    bounds = [(typical - 4, typical + 3)] * (len(start) - 1) + [(-7, 3)]
    options = {"maxfun": _PROCESS_STEPS, "ftol": 1e-5}
    logs = minimize(
        loss_and_slope,
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=bounds,
        callback=control.stop_if_late,
        options=options,
    ).x
    return np.exp(logs[owner]).astype(np.float32), float(np.exp(logs[-1]))
