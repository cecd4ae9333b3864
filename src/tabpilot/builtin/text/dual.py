"""Ridge-penalised linear models by dual coordinate ascent (Shalev-Shwartz and Zhang, 2013).

The weights are a sum of rows, each times its `dual`, and a step solves exactly for one row's dual. A few sweeps over
the rows do the work of a hundred L-BFGS passes, and a solution for one penalty is a valid start for a weaker one.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tabpilot.kernels import kernel
from tabpilot.scoring.steps.text.linear import add_product, sparse_product

SQUARED, ABSOLUTE, LOGISTIC = range(3)


@kernel
def _settle(margin: np.ndarray, before: np.ndarray, reach: float, p: np.ndarray, logs: np.ndarray) -> None:
    """Newton's method for the probabilities that satisfy p = softmax(margin + reach * (before - p))."""
    top, total = margin.max(), 0.0
    for k in range(len(p)):
        p[k] = np.exp(max(margin[k] - top, -50.0))
        total += p[k]
    level = top + np.log(total)
    for k in range(len(p)):
        logs[k], p[k] = max(margin[k] - level, -50.0), p[k] / total
    for _ in range(30):
        excess, give = -1.0, 1e-30
        for k in range(len(p)):
            ease = p[k] / (1 + reach * p[k])
            excess += p[k] - ease * (logs[k] + reach * (p[k] - before[k]) - margin[k] + level)
            give += ease
        level += excess / give
        moved = 0.0
        for k in range(len(p)):
            step = (margin[k] - level - logs[k] - reach * (p[k] - before[k])) / (1 + reach * p[k])
            logs[k] = min(max(logs[k] + step, -50.0), 0.0)
            new = p[k] * (1 + step) if abs(step) < 0.02 else np.exp(logs[k])
            moved, p[k] = max(moved, abs(new - p[k])), new
        if moved * (1 + reach) < 0.02:
            break
    p /= p.sum()


@kernel
def _sweep(
    order: np.ndarray,
    x: tuple[np.ndarray, np.ndarray, np.ndarray],
    norms: np.ndarray,
    ideal: np.ndarray,
    start: np.ndarray,
    costs: np.ndarray,
    loss: int,
    duals: np.ndarray,
    sparse_weights: np.ndarray,
    dense_weights: np.ndarray,
) -> None:
    entries, offsets, dense = x
    width = len(start)
    change, margin = np.empty(width, np.float32), np.empty(width, np.float32)
    margins, before, p, logs = np.zeros((4, max(width, 2)))
    for row in order:
        own, cost, norm, dual = entries[offsets[row] : offsets[row + 1]], costs[row], norms[row], duals[row]
        np.dot(dense_weights, dense[row], margin)
        add_product(own, sparse_weights, margin)
        for k in range(width):
            margins[k], before[k] = margin[k] + start[k], ideal[row, k] - dual[k] / cost
        if loss == SQUARED:
            change[0] = cost * (before[0] - margins[0]) / (1 + cost * norm)
        elif loss == ABSOLUTE:
            change[0] = min(max(dual[0] + (ideal[row, 0] - margins[0]) / norm, -cost), cost) - dual[0]
        else:
            if width == 1:  # A sigmoid is a softmax over two classes, whose margins each move half as far.
                before[1], norm = 1 - before[0], norm / 2
            _settle(margins, before, cost * norm, p, logs)
            for k in range(width):
                change[k] = cost * (before[k] - p[k])
        largest = 0.0
        for k in range(width):
            largest = max(largest, abs(change[k]))
        if largest * norm < 2e-3:
            continue
        for k in range(width):
            step = change[k]
            dual[k] += step
            for j in range(dense.shape[1]):
                dense_weights[k, j] += step * dense[row, j]
            if width < 8:
                for entry in own:
                    sparse_weights[entry["index"], k] += step * entry["value"]
        if width >= 8:
            for entry in own:
                index, value = entry["index"], entry["value"]
                for k in range(width):
                    sparse_weights[index, k] += value * change[k]


@kernel
def _squares(entries: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    out = np.zeros(len(offsets) - 1)
    for row in range(len(out)):
        for entry in entries[offsets[row] : offsets[row + 1]]:
            out[row] += entry["value"] ** 2
    return out


@dataclass(frozen=True)
class Design:
    """Rows with a sparse part and a dense part. The last dense column is all ones."""

    entries: np.ndarray
    offsets: np.ndarray
    dense: np.ndarray


@dataclass(frozen=True)
class Solver:
    """Margins begin at `start`. `sparse` has a row for each index, and `dense` a row for each output."""

    x: Design
    norms: np.ndarray
    ideal: np.ndarray
    start: np.ndarray
    loss: int
    duals: np.ndarray
    sparse: np.ndarray
    dense: np.ndarray

    @classmethod
    def of(cls, x: Design, ideal: np.ndarray, start: np.ndarray, loss: int) -> Self:
        norms = _squares(x.entries, x.offsets) + np.einsum("ij,ij->i", x.dense, x.dense)
        size, width = int(x.entries["index"].max(initial=0)) + 1, ideal.shape[1]
        duals, sparse, dense = (
            np.zeros(s, np.float32) for s in [ideal.shape, (size, width), (width, x.dense.shape[1])]
        )
        return cls(
            x, norms, np.ascontiguousarray(ideal, np.float32), start.astype(np.float32), loss, duals, sparse, dense
        )

    def sweep(self, costs: np.ndarray, rng: np.random.Generator) -> None:
        """One step for each row. A row's cost is its weight over the penalty, and may only rise between sweeps."""
        order, x = rng.permutation(np.flatnonzero(costs > 0)), (self.x.entries, self.x.offsets, self.x.dense)
        _sweep(order, x, self.norms, self.ideal, self.start, costs, self.loss, self.duals, self.sparse, self.dense)

    def margins(self, x: Design) -> np.ndarray:
        return sparse_product(x.entries, x.offsets, self.sparse) + x.dense @ self.dense.T + self.start
