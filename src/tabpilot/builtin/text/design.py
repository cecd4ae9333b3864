"""Readings as the rows of a linear model, and its weights as a step."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tabpilot.builtin.text.dual import Design, Solver
from tabpilot.kernels import kernel
from tabpilot.recipes.contracts import Rows
from tabpilot.scoring.steps.text import TextLinear
from tabpilot.scoring.steps.text.readings import ENTRY, unpack, unpack_dense
from tabpilot.splits.folds import spaced
from tabpilot.tasks.base import Link

_COLUMNS_LENGTH = 0.4


@kernel
def _tally(entries: np.ndarray, offsets: np.ndarray, residuals: np.ndarray, size: int) -> np.ndarray:
    """For each n-gram: its sum of squares, its rows, and the sums of those rows' `residuals`."""
    sums = np.zeros((size, 2 + residuals.shape[1]), np.float32)
    for row in range(len(residuals)):
        for entry in entries[offsets[row] : offsets[row + 1]]:
            index = entry["index"]
            sums[index, 0] += entry["value"] ** 2
            sums[index, 1] += 1
            for k in range(residuals.shape[1]):
                sums[index, 2 + k] += residuals[row, k]
    return sums


@kernel
def _rescale(entries: np.ndarray, scales: np.ndarray) -> None:
    for entry in entries:
        entry["value"] *= scales[entry["index"]] if entry["index"] < len(scales) else 0


def _ngram_scales(entries: np.ndarray, offsets: np.ndarray, ideal: np.ndarray, contrast: float) -> np.ndarray:
    """An n-gram whose rows have unusual targets is made larger, so it is penalised less (Wang and Manning, 2012).

    On the whole a row keeps the length that TF-IDF gives it, which also brings counts down to that.
    """
    residuals = (ideal - ideal.mean(axis=0))[:, : ideal.shape[1] * bool(contrast)]
    sums = _tally(entries, offsets, np.ascontiguousarray(residuals), int(entries["index"].max(initial=0)) + 1)
    scales = (np.linalg.norm(sums[:, 2:], axis=1) / (sums[:, 1] + 8) + 0.03 * ideal.std() + 1e-6) ** contrast
    length = min(sums[:, 0].sum() / len(ideal), 4)
    return (scales * np.sqrt(length * len(ideal) / (scales**2 @ sums[:, 0] + 1e-30))).astype(np.float32)


@dataclass(frozen=True)
class Scaling:
    """For each reading, what is taken off its values and what they are then multiplied by. At most one is sparse."""

    sparse: tuple[bool, ...]
    centres: list[np.ndarray]
    scales: list[np.ndarray]

    @classmethod
    def fit(cls, rows: Rows, ideal: np.ndarray, contrast: float, vector_length: float) -> tuple[Self, Design]:
        sparse = tuple(feature.kind == "ngrams" for feature in rows.features)
        parts, centres, scales = _unpacked(rows.x, sparse), [], []
        for feature, part in zip(rows.features, parts, strict=True):
            if feature.kind == "ngrams":
                centres.append(np.zeros(0))
                scales.append(_ngram_scales(part[0], part[1], ideal, contrast))
            else:
                sample = part[spaced(len(part), 2_000)]
                length = vector_length if feature.kind == "vectors" else _COLUMNS_LENGTH
                centres.append(sample.mean(axis=0))
                scales.append(length / np.sqrt(sample.var(axis=0).sum(keepdims=True) + 1e-4))
        scaling = cls(sparse, centres, scales)
        return scaling, scaling._design(parts, len(rows))

    def design(self, rows: Rows) -> Design:
        return self._design(_unpacked(rows.x, self.sparse), len(rows))

    def step(self, solver: Solver, link: Link, span: tuple[float, float]) -> TextLinear:
        """The solver's model as it stands, for readings that are not scaled."""
        weights, bias, start = [], solver.start + solver.dense[:, -1], 0
        for sparse, centre, scale in zip(self.sparse, self.centres, self.scales, strict=True):
            if sparse:
                weights.append(solver.sparse * scale[:, None])
            else:
                weights.append(np.ascontiguousarray(solver.dense[:, start : start + len(centre)].T * scale))
                bias, start = bias - centre @ weights[-1], start + len(centre)
        return TextLinear(tuple(weights), self.sparse, bias, link, span)

    def _design(self, parts: list[Any], rows: int) -> Design:
        entries, offsets, start = np.zeros(0, ENTRY), np.zeros(rows + 1, np.int64), 0
        dense = np.ones((rows, 1 + sum(map(len, self.centres))), np.float32)
        for part, sparse, centre, scale in zip(parts, self.sparse, self.centres, self.scales, strict=True):
            if sparse:
                entries, offsets = part
                _rescale(entries, scale)
            else:
                part -= centre
                np.multiply(part, scale, out=dense[:, start : start + len(centre)])
                start += len(centre)
        return Design(entries, offsets, dense)


def _unpacked(table: Any, sparse: tuple[bool, ...]) -> list[Any]:
    columns = zip(table.get_columns(), sparse, strict=True)
    return [unpack(column, ENTRY) if is_sparse else unpack_dense(column) for column, is_sparse in columns]
