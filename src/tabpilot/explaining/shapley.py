"""Shapley values: each column's fair share of the gap between a row's prediction and the background's mean.

A coalition of columns is worth the mean prediction when they keep the row's values and the others take a background
row's. Both methods work on pairs of a row and a background row, and score no coalition twice for a column that the
two have in common.
"""

import math
from dataclasses import dataclass

import numpy as np

from tabpilot.data.schema import Encoded
from tabpilot.errors import TabpilotError
from tabpilot.explaining.subject import Pool, Subject

SAMPLES = 2048
MOST_EXACT = 16


@dataclass(frozen=True)
class Shares:
    """`values` is (rows, picks, columns). With `bias` they sum to `predictions`, and both are (rows, picks).

    `picks` says which output each is for.
    """

    values: np.ndarray
    bias: np.ndarray
    predictions: np.ndarray
    picks: np.ndarray


def shapley_values(
    subject: Subject,
    rows: Encoded,
    background: Encoded,
    outputs: list[int],
    *,
    likeliest: bool = False,
    samples: int = SAMPLES,
    exact: bool = False,
) -> Shares:
    """For all these `outputs`, or each row's `likeliest`. About `samples` mixed rows are scored for each row."""
    columns, backs = len(subject.columns), len(background.block)
    if exact and columns > MOST_EXACT:
        raise TabpilotError(
            f"exact takes models of up to {MOST_EXACT} columns, and this one has {columns}. Raise samples instead."
        )
    ends = np.vstack([subject.score(part.block, part.table) for part in (rows, background)])
    count = len(ends) - backs
    picks = np.tile(outputs, (count, 1))
    if likeliest:
        picks = np.array(outputs)[ends[:count, outputs].argmax(axis=1), None]
    values = np.zeros((*picks.shape, columns))
    if columns:
        game = _Game(Pool(subject, rows, background), ends, picks)
        if exact or (columns <= MOST_EXACT and backs * 2**columns <= 2 * samples):
            game.enumerate(values)
        else:
            game.walk(values, max(1, round(samples / (2 * columns * backs))))
    return Shares(values, ends[count:].mean(axis=0)[picks], np.take_along_axis(ends[:count], picks, 1), picks)


class _Game:
    """`ends` holds the outputs for the pool's own rows: first those to explain, then the background."""

    def __init__(self, pool: Pool, ends: np.ndarray, picks: np.ndarray) -> None:
        self.pool, self.ends, self.picks = pool, ends, picks
        self.count, self.backs, self.columns = len(picks), len(ends) - len(picks), len(pool.subject.columns)

    def enumerate(self, total: np.ndarray) -> None:
        """Score every coalition, each numbered by its columns' bits."""
        coalitions, bits = np.arange(2**self.columns), 1 << np.arange(self.columns)
        members = coalitions & bits[:, None] > 0
        weights = _shapley_weights(members) / self.backs
        for pairs in self.pool.subject.batches(self.count * self.backs, len(coalitions)):
            row, back = pairs // self.backs, self.count + pairs % self.backs
            unlike = (self.pool.differ(row, back) @ bits)[:, None]
            same_as = coalitions & unlike
            pair, coalition = np.nonzero((same_as == coalitions) & (coalitions > 0) & (coalitions != unlike))
            worth = self._between(row, back, len(coalitions), unlike[:, 0])
            worth[pair, coalition] = self._worth(row[pair], back[pair], members[:, coalition])
            worth = worth[np.arange(len(pairs))[:, None], same_as]
            worth[:, 0] = self._ends(row, back)
            np.add.at(total, row, (weights @ worth).transpose(0, 2, 1))

    def walk(self, total: np.ndarray, rounds: int) -> None:
        """Go from each background row to the row one column at a time, in `rounds` random orders and their reverses.

        Each walk's steps sum to the whole gap. An order with its reverse is exact where columns interact only in
        twos (Mitchell and others, 2022). All rows use the same orders, so a row's values do not depend on its batch.
        """
        forward = np.random.default_rng(0).random((rounds * self.backs, self.columns)).argsort(axis=1)
        orders = np.vstack([forward, forward[:, ::-1]])
        turns = orders.argsort(axis=1)
        turns_by_column = np.ascontiguousarray(turns.T, np.int32)
        for walks in self.pool.subject.batches(self.count * len(orders), self.columns):
            row, order = np.divmod(walks, len(orders))
            back, each = self.count + order % self.backs, np.arange(len(walks))[:, None]
            moves = self.pool.differ(row, back)[each, orders[order]]
            made = np.cumsum(moves, axis=1)
            walk, turn = np.nonzero(moves & (made < made[:, -1:]))
            worth = self._between(row, back, self.columns + 1, made[:, -1])
            worth[walk, made[walk, turn]] = self._worth(row[walk], back[walk], turns_by_column[:, order[walk]] <= turn)
            steps = np.diff(worth[each, made], axis=1, prepend=self._ends(row, back)[:, None])
            np.add.at(total, row, steps[each, turns[order]].transpose(0, 2, 1) / len(orders))

    def _between(self, row: np.ndarray, back: np.ndarray, size: int, last: np.ndarray) -> np.ndarray:
        """Room for what each pair's coalitions are worth. The first is the background row, and the `last` the row."""
        worth = np.empty((len(row), size, self.picks.shape[1]))
        worth[:, 0] = self._ends(row, back)
        worth[np.arange(len(row)), last] = self._ends(row, row)
        return worth

    def _ends(self, row: np.ndarray, source: np.ndarray) -> np.ndarray:
        return self.ends[source[:, None], self.picks[row]]

    def _worth(self, row: np.ndarray, back: np.ndarray, members: np.ndarray) -> np.ndarray:
        return np.take_along_axis(self.pool.score(np.where(members, row, back)), self.picks[row], 1)


def _shapley_weights(members: np.ndarray) -> np.ndarray:
    """How each coalition's worth counts toward each column's value: for it if a member, and otherwise against."""
    columns, sizes = len(members), members.sum(axis=0)
    joining = np.array([*(1 / (columns * math.comb(columns - 1, size)) for size in range(columns)), 0])
    return np.where(members, joining[sizes - 1], -joining[sizes])
