"""Giving each row a fold, and taking samples."""

import numpy as np

_GOLDEN = (5**0.5 - 1) / 2


def deal_folds(strata: np.ndarray, groups: np.ndarray | None, count: int, seed: int) -> np.ndarray:
    """Folds with like shares of each class, or of each range of a number. A group is never divided.

    Groups are lined up by stratum and size and dealt out like cards, each round in a new order.
    """
    rng = np.random.default_rng(seed)
    units = np.arange(len(strata)) if groups is None else np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(units)
    line = np.lexsort((rng.random(len(sizes)), sizes, np.bincount(units, strata) / sizes))
    rounds = rng.permuted(np.tile(np.arange(count), (len(sizes) // count + 1, 1)), axis=1)
    folds = np.empty(len(sizes), np.int16)
    folds[line] = rounds.ravel()[: len(sizes)]
    return folds[units]


def time_blocks(times: np.ndarray, count: int) -> np.ndarray:
    """At most `count` blocks of like size in time order, numbered from 0. Rows at one time share a block."""
    earlier = np.searchsorted(np.sort(times), times)
    return np.unique(earlier * count // len(times), return_inverse=True)[1].astype(np.int16)


def spaced(count: int, most: int) -> np.ndarray:
    """Up to `most` of `count` positions, in order and spread evenly. They are the same each time.

    A plain stride would fall in step with rows that take turns, such as two shops' or two classes', and see one kind.
    """
    stride = count // most + 1
    starts = np.arange(0, count, stride)
    positions = starts + (np.arange(len(starts)) * _GOLDEN % 1 * stride).astype(np.intp)
    return positions[positions < count]


def sample_rows(strata: np.ndarray, most: int | None, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions, in order, of about `most` rows, and their weights.

    No class falls below a few rows. One that is favoured in that way weighs less, so that classes keep their shares.
    """
    if most is None or len(strata) <= most:
        return np.arange(len(strata)), np.ones(len(strata))
    usual = most / len(strata)
    share = np.full(len(strata), usual)
    if strata.dtype.kind == "i":
        share = (20 / np.bincount(strata)[strata]).clip(usual, 1)
    rows = np.flatnonzero(np.random.default_rng(seed).random(len(strata)) < share)
    return rows, usual / share[rows]
