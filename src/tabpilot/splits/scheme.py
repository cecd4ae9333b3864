"""Validation schemes: which rows each fit trains on, stops on and predicts, and which rows are the audit."""

from dataclasses import dataclass, field

import numpy as np

from tabpilot.errors import TabpilotError, counted
from tabpilot.splits.folds import deal_folds, time_blocks

INNER_FOLDS = 8
_NO_ROWS = np.empty(0, np.intp)


@dataclass(frozen=True)
class Split:
    """One fit of a candidate. It learns from `train`, may stop early on `stop`, and predicts `held`.

    A fit with no `stop` rows runs after those that have some, and takes its number of iterations from them.
    """

    train: np.ndarray
    stop: np.ndarray = field(default_factory=lambda: _NO_ROWS)
    held: np.ndarray = field(default_factory=lambda: _NO_ROWS)
    ships: bool = True


@dataclass(frozen=True)
class InnerFolds:
    """Folds for cross-fitting a feature. If `ordered`, a row may learn only from earlier folds."""

    fold: np.ndarray
    ordered: bool = False

    def of(self, rows: np.ndarray) -> "InnerFolds":
        return InnerFolds(self.fold[rows], self.ordered)


@dataclass(frozen=True)
class Scheme:
    """`fold` numbers each row's fold, or is -1 where a row is never held out.

    Choices are made on `search` rows and the score is taken on `audit` rows. When the audit `rotates` these are the
    same rows, and each fold is scored by choices made on the others. `repeats` holds one or more sets of splits.
    """

    description: str
    fold: np.ndarray
    search: np.ndarray
    audit: np.ndarray
    training: np.ndarray
    repeats: tuple[tuple[Split, ...], ...]
    inner: InnerFolds
    groups: np.ndarray | None = None
    rotates: bool = False


def k_fold(
    folds: list[np.ndarray],
    used: int,
    rotates: bool,
    refit: bool,
    inner: InnerFolds,
    groups: np.ndarray | None,
    how: str,
) -> Scheme:
    """Hold out the first `used` folds in turn; the last of them is the audit. Each of `folds` is one repeat."""
    rows = np.arange(len(folds[0]))
    repeats = []
    for fold in folds:
        pairs = [(rows[fold != k], rows[fold == k]) for k in range(used)]
        if rotates:
            splits = [Split(train, stop=held, ships=False) for train, held in pairs[: max(2, used // 2)]]
            splits += [Split(train, held=held, ships=not refit) for train, held in pairs]
        else:
            splits = [Split(train, held, held, not refit) for train, held in pairs[:-1]]
            splits += [Split(pairs[-1][0], held=pairs[-1][1], ships=not refit)]
        repeats.append((*splits, Split(rows)) if refit else tuple(splits))
    fold = np.where(folds[0] < used, folds[0], -1)
    search, audit = (rows, rows) if rotates else (rows[(fold >= 0) & (fold < used - 1)], rows[fold == used - 1])
    total = int(folds[0].max()) + 1
    description = f"{total} {how}" if used == total else f"{used} of {total} {how}"
    description += "; each in turn is the audit fold" if rotates else "; the last is the audit fold"
    return Scheme(description, fold, search, audit, rows, tuple(repeats), inner, groups, rotates)


def expanding_windows(times: np.ndarray, groups: np.ndarray | None, column: str, gap: int = 0) -> Scheme:
    """Predict each of the last three blocks of time from all before it, and ship a fit on every row.

    The `gap` periods before a block are not trained on. A period is the usual step from one time to the next.
    """
    block = time_blocks(times, 8)
    last = int(block.max())
    if last < 2:
        raise TabpilotError(f"Time column {column!r} has too few different times to validate on later rows.")
    rows = np.arange(len(times))
    first = max(1, last - 2)
    period = np.median(np.diff(np.unique(times)))
    splits = []
    for k in range(first, last + 1):
        held = rows[block == k]
        # The half allows for months, and for days on which the clocks change.
        earlier = times < times[held].min() - (gap + 0.5) * period if gap else block < k
        if earlier.sum() < 2 and gap:
            raise TabpilotError(f"A gap of {counted(gap, 'period')} leaves no earlier rows in {column!r}. Shorten it.")
        train = rows[earlier & (True if groups is None else ~np.isin(groups, groups[held]))]
        if len(train) < 2:
            raise TabpilotError(
                f"The groups recur throughout {column!r}, so no earlier rows are left once they are held out. "
                "Give either time_column or group_column."
            )
        splits.append(Split(train, held if k < last else _NO_ROWS, held, ships=False))
    fold = np.where(block >= first, block - first, -1)
    description = f"{counted(len(splits), 'expanding window')} in the order of {column!r}"
    description += f", each after a gap of {counted(gap, 'period')}" * bool(gap) + "; the latest is the audit fold"
    search, audit = rows[(block >= first) & (block < last)], rows[block == last]
    inner = InnerFolds(time_blocks(times, 2 * INNER_FOLDS), ordered=True)
    return Scheme(description, fold, search, audit, rows, ((*splits, Split(rows)),), inner, groups)


def validation_table(strata: np.ndarray, groups: np.ndarray | None, training: int, seed: int) -> Scheme:
    """Train once on the first `training` rows. Half of the rest guide the search and half are the audit."""
    rows = np.arange(len(strata))
    fold = np.full(len(strata), -1)
    fold[training:] = deal_folds(strata[training:], None if groups is None else groups[training:], 2, seed)
    search, audit = rows[fold == 0], rows[fold == 1]
    if not (len(search) and len(audit)):
        raise TabpilotError("The validation table needs at least two usable rows, from different groups.")
    split = Split(rows[:training], search, rows[training:])
    inner = InnerFolds(deal_folds(strata, groups, INNER_FOLDS, seed))
    description = "your validation table; half of it is the audit fold"
    return Scheme(description, fold, search, audit, split.train, ((split,),), inner, groups)
