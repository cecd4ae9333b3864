"""What a model file remembers of its training data: small histograms, made-up rows and a fingerprint of real ones."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from tabpilot.archive import Stored, require
from tabpilot.data.schema import Column, Schema
from tabpilot.metrics.classification import log_losses
from tabpilot.tasks.base import Task

MOST_ROWS, MOST_BINS, MOST_CLASSES, MOST_HASHES = 100_000, 20, 30, 2048
MOST_TYPICAL = 32
KEEPS = "histograms and quantiles of the columns and predictions, and 32-bit hashes of up to 2,048 rows"


@dataclass(frozen=True)
class Sketch(Stored):
    """A histogram. Bin `i` holds values up to `edges[i]`, the next bin the rest, and the last the missing ones."""

    name: str
    edges: tuple[float, ...]
    counts: tuple[int, ...]
    mean: float = 0.0
    deviation: float = 0.0

    def check(self) -> None:
        require(len(self.counts) == len(self.edges) + 2 and min(self.counts) >= 0, "the counts do not match the edges")

    @classmethod
    def of(cls, name: str, values: np.ndarray, categories: bool = False) -> Self:
        known = np.sort(values[~np.isnan(values)])
        edges = (_level_edges(known) if categories else _quantile_edges(known)) if len(known) else np.empty(0)
        moments = (float(known.mean(dtype=float)), float(known.std(dtype=float))) if len(known) else (0.0, 0.0)
        return cls(name, tuple(edges.tolist()), tuple(_count(known, edges, len(values)).tolist()), *moments)

    def count(self, values: np.ndarray) -> np.ndarray:
        return _count(np.sort(values[~np.isnan(values)]), np.array(self.edges), len(values))


def _count(ordered: np.ndarray, edges: np.ndarray, rows: int) -> np.ndarray:
    return np.diff(np.concatenate([[0], np.searchsorted(ordered, edges, "right"), [len(ordered), rows]]))


def _quantile_edges(ordered: np.ndarray) -> np.ndarray:
    """A value that fills more than a bin gets one to itself."""
    bins = int(np.clip(len(ordered) // 10, 2, MOST_BINS))
    quantiles, repeats = np.unique(ordered[np.arange(1, bins) * len(ordered) // bins], return_counts=True)
    return np.union1d(quantiles, np.nextafter(quantiles[repeats > 1], -np.inf))


def _level_edges(codes: np.ndarray) -> np.ndarray:
    """Codes run from the commonest level. Rare ones share a bin, since their counts say little about new rows."""
    counts = np.diff(np.searchsorted(codes, np.arange(MOST_BINS + 1)))
    return np.arange(np.cumprod(counts >= np.clip(len(codes) // 10, 5, 20)).sum(), dtype=float)


@dataclass(frozen=True, eq=False)
class Fingerprint(Stored):
    """Hashes of some rows that occur once in training. No row can be read from them, but one can be recognised.

    A training row matches with probability `share`, and a fresh one with at most about `chance`.
    """

    hashes: np.ndarray
    share: float
    chance: float

    @classmethod
    def of(cls, block: np.ndarray, total: int) -> Self:
        """`block` is a sample of the `total` rows."""
        hashes, counts = np.unique(_hash_rows(block), return_counts=True)
        once, twice = hashes[counts == 1], int((counts == 2).sum())
        kept = once[:MOST_HASHES]
        # Good and Turing: a fresh row repeats one that was seen once about as often as rows were seen twice.
        repeats = 2 * (math.sqrt(twice) + 1) ** 2 / len(block)
        return cls(kept, len(kept) / total, repeats * len(kept) / max(len(once), 1))

    def overlap(self, block: np.ndarray) -> float:
        """About what share of these rows were trained on, or 0 if no more match than fresh rows would."""
        hashes = _hash_rows(block)
        hits, expected = int(np.isin(hashes, self.hashes).sum()), self.chance * len(block)
        distinct = len(np.intersect1d(hashes, self.hashes)) if hits > expected else 0
        return min(1.0, hits / self.share / len(block)) if distinct > expected + 3 * math.sqrt(expected) else 0.0


def _hash_rows(block: np.ndarray) -> np.ndarray:
    state = np.zeros(len(block), np.uint64)
    for values in block.T[:: block.shape[1] // 64 + 1]:
        state ^= np.where(np.isnan(values), np.float32(np.inf), values + np.float32(0)).view(np.uint32)
        state *= np.uint64(0x9E3779B97F4A7C15)
        state ^= state >> np.uint64(29)
    return (state >> np.uint64(32)).astype(np.uint32)


@dataclass(frozen=True, eq=False)
class Outcomes(Stored):
    """One head on held-out rows: its predictions, the deviations of what they predict, and its rows' losses."""

    predictions: tuple[Sketch, ...]
    scales: tuple[float, ...]
    losses: Sketch

    @classmethod
    def of(cls, task: Task, y: np.ndarray, p: np.ndarray) -> Self:
        rows = some_rows(len(y))
        y, p = y[rows], p[rows]
        names = [f"{task.target}.{name}" for name in getattr(task, "spellings", ())][-task.width :] or [task.target]
        shown = range(min(task.width, MOST_CLASSES))
        return cls(
            tuple(Sketch.of(names[k], p[:, k]) for k in shown),
            tuple(float(np.std(y == k if task.width > 1 else y)) for k in shown),
            Sketch.of(task.target, row_losses(y, p)),
        )


def row_losses(y: np.ndarray, p: np.ndarray) -> np.ndarray:
    """The size of each row's error, or for classes its log loss."""
    return np.abs(y - p[:, 0]) if y.dtype.kind == "f" else log_losses(y, p)


@dataclass(frozen=True, eq=False)
class Sketches(Stored):
    """One of `columns` for each column of the schema, and one of `outcomes` for each head.

    `typical` is a block of made-up rows, which explanations compare a row with.
    """

    columns: tuple[Sketch, ...]
    outcomes: tuple[Outcomes, ...]
    fingerprint: Fingerprint
    typical: np.ndarray

    @classmethod
    def of(cls, schema: Schema, block: np.ndarray, features: Sequence[str], outcomes: Sequence[Outcomes] = ()) -> Self:
        """`block` holds the training rows' `features`, which include the schema's."""
        rows, slot = some_rows(len(block)), {name: i for i, name in enumerate(features)}
        sample = np.array([block[:, slot[name]][rows] for name in schema.features], np.float32).reshape(-1, len(rows)).T
        columns = [Sketch.of(c.name, values, c.kind == "category") for c, values in column_values(schema, sample)]
        return cls(tuple(columns), tuple(outcomes), Fingerprint.of(sample, len(block)), typical_rows(sample))


def typical_rows(block: np.ndarray) -> np.ndarray:
    """Each feature's evenly spaced quantiles, dealt out so that features rise and fall together as in the block.

    The order comes from random mixtures of all the rows' ranks (a Gaussian copula), so it follows no one row.
    """
    block = block[some_rows(len(block), 2000)]
    count = int(np.clip(len(block) // 5, 1, MOST_TYPICAL))
    mixtures = np.random.default_rng(0).normal(size=(count, len(block)))
    middles = (2 * np.arange(count) + 1) * len(block) // (2 * count)
    typical = np.empty((count, block.shape[1]), np.float32)
    for values, made in zip(block.T, typical.T, strict=True):
        ordered = np.sort(values)
        ranks = np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right") - len(values)
        made[np.argsort(mixtures @ ranks, kind="stable")] = ordered[middles]
    return typical


def some_rows(count: int, most: int = MOST_ROWS) -> np.ndarray:
    """The positions, in order, of all the rows or of a repeatable sample."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False, shuffle=False))


def column_values(schema: Schema, block: np.ndarray) -> Iterator[tuple[Column, np.ndarray]]:
    """Each column with its first feature: a number, a level's code, a date's day or a text's length."""
    start = 0
    for column in schema.columns:
        yield column, block[:, start]
        start += len(column.features)
