"""Linear maps of readings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from tabpilot.archive import require, require_array
from tabpilot.kernels import kernel
from tabpilot.scoring.steps.base import Block, Form, Step
from tabpilot.scoring.steps.text.ngrams import Vocabulary
from tabpilot.scoring.steps.text.readings import ENTRY, Reading, pack, require_texts, texts_of, unpack, unpack_dense
from tabpilot.tasks.base import Link, apply_link

if TYPE_CHECKING:
    import polars as pl


@kernel
def add_product(entries: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """Add one sparse row times `weights` to `out`. An index past the weights counts for nothing."""
    size, width = weights.shape
    if width < 8:
        for k in range(width):
            total = np.float32(0)
            for entry in entries:
                if entry["index"] < size:
                    total += entry["value"] * weights[entry["index"], k]
            out[k] += total
    else:
        for entry in entries:
            index, value = entry["index"], entry["value"]
            if index < size:
                for k in range(width):
                    out[k] += value * weights[index, k]


@kernel
def sparse_product(entries: np.ndarray, offsets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    out = np.zeros((len(offsets) - 1, weights.shape[1]), np.float32)
    for row in range(len(out)):
        add_product(entries[offsets[row] : offsets[row + 1]], weights, out[row])
    return out


def unit_length(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), np.float32(1e-9))


@dataclass(frozen=True, eq=False)
class TextLinear(Step):
    """A linear model or projection, with a matrix of `weights` for each reading. Each reading is `sparse` or dense.

    What the link gives is stretched from [0, 1] to `span`, so a sigmoid can stand for a rating.
    """

    weights: tuple[np.ndarray, ...]
    sparse: tuple[bool, ...]
    bias: np.ndarray
    link: Link = "identity"
    span: tuple[float, float] = (0.0, 1.0)
    reads_table = True
    microseconds_a_megabyte = 0  # A row reads few of its weights.

    def width(self, inputs: int) -> int:
        require(inputs == len(self.weights) == len(self.sparse), "the weights do not match the readings")
        require_array(self.bias, "bias", np.float32, None)
        for weights in self.weights:
            require_array(weights, "weights", np.float32, None, len(self.bias))
        return len(self.bias)

    def form(self, inputs: Sequence[Form]) -> Form:
        wanted = ["sparse" if sparse else len(part) for part, sparse in zip(self.weights, self.sparse, strict=True)]
        require(wanted and list(inputs) == wanted, "a linear model's weights do not match its readings")
        return "number"

    def apply(self, x: "pl.DataFrame") -> Block:
        margin = self.bias
        for column, weights, sparse in zip(x.get_columns(), self.weights, self.sparse, strict=True):
            part = sparse_product(*unpack(column, ENTRY), weights) if sparse else unpack_dense(column) @ weights
            margin = margin + part
        low, high = self.span
        return low + (high - low) * apply_link(self.link, margin)

    @classmethod
    def mean(cls, steps: Sequence["TextLinear"]) -> Step | None:
        """Fold models share their readings, so the mean of their margins is one model."""
        if len({step.span for step in steps}) > 1:
            return None
        weights = []
        for parts in zip(*(step.weights for step in steps), strict=True):
            total = np.zeros(max(part.shape for part in parts), np.float32)
            for part in parts:
                total[: len(part)] += part / len(parts)
            weights.append(total)
        return replace(steps[0], weights=tuple(weights), bias=np.mean([step.bias for step in steps], axis=0))


@dataclass(frozen=True, eq=False)
class MeanVectors(Reading):
    """For each text column, the mean of its words' `vectors`, weighted by TF-IDF and scaled to length 1."""

    vocabulary: Vocabulary
    vectors: np.ndarray

    def check(self) -> None:
        require_array(self.vectors, "vectors", np.float32, len(self.vocabulary.keys), None)
        require(self.vectors.size, "there are no vectors")

    def form(self, inputs: Sequence[Form]) -> Form:
        require_texts(inputs)
        return len(inputs) * self.vectors.shape[1]

    def apply(self, x: "pl.DataFrame") -> Any:
        clean = self.vocabulary.grams.tokeniser.clean
        counts = (self.vocabulary.count(list(map(clean, texts_of(column)))) for column in x.get_columns())
        return pack(np.hstack([unit_length(sparse_product(*count, self.vectors)) for count in counts]))
