"""Ways to resample rows for any estimator. Each gives pairs of positions: to train on, and to score."""

from collections.abc import Sequence

import numpy as np

from tabpilot.errors import TabpilotError
from tabpilot.metrics.intervals import units_of
from tabpilot.splits.folds import deal_folds, time_blocks

Pair = tuple[np.ndarray, np.ndarray]


def random_parts(strata: np.ndarray, groups: np.ndarray | None, shares: Sequence[float], seed: int) -> np.ndarray:
    """Each row's part. Parts have like shares of each stratum, and a group is never divided.

    Groups are lined up by stratum, and each goes to the part that is furthest behind its share.
    """
    rng, units = np.random.default_rng(seed), units_of(groups, len(strata))
    sizes = np.bincount(units)
    line = np.lexsort((rng.random(len(sizes)), np.bincount(units, strata) / sizes))
    quotas = np.diff(np.round(np.cumsum([0, *shares]) * len(sizes)).astype(int))
    due = np.concatenate([(np.arange(quota) + rng.random()) / max(quota, 1) for quota in quotas])
    parts = np.empty(len(sizes), np.intp)
    parts[line] = np.repeat(np.arange(len(quotas)), quotas)[np.argsort(due)]
    return parts[units]


def parts_in_time(times: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    """Each row's part, earliest first. Rows at one time share a part."""
    earlier = np.searchsorted(np.sort(times), times)
    return np.searchsorted(np.round(np.cumsum(shares[:-1]) * len(times)), earlier, "right")


def repeated_holdout(strata: np.ndarray, groups: np.ndarray | None, repeats: int, held: float, seed: int) -> list[Pair]:
    return [_pair(random_parts(strata, groups, (1 - held, held), seed + i) == 1) for i in range(repeats)]


def repeated_folds(strata: np.ndarray, groups: np.ndarray | None, folds: int, repeats: int, seed: int) -> list[Pair]:
    dealt = [deal_folds(strata, groups, folds, seed + i) for i in range(repeats)]
    return [_pair(fold == k) for fold in dealt for k in range(folds)]


def time_windows(times: np.ndarray, windows: int) -> list[Pair]:
    """Each of the last blocks of time is scored by a fit on all before it."""
    block = time_blocks(times, windows + 1)
    if not block.max():
        raise TabpilotError("The time column has too few different times to validate on later rows.")
    return [(np.flatnonzero(block < k), np.flatnonzero(block == k)) for k in range(1, block.max() + 1)]


def out_of_bag(rows: int, groups: np.ndarray | None, repeats: int, seed: int) -> list[Pair]:
    """Rows or groups drawn with replacement, and those that were never drawn."""
    rng, units = np.random.default_rng(seed), units_of(groups, rows)
    count = int(units.max()) + 1
    drawn = (np.bincount(rng.integers(count, size=count), minlength=count)[units] for _ in range(repeats))
    pairs = [(np.repeat(np.arange(rows), times), np.flatnonzero(times == 0)) for times in drawn if not times.all()]
    if not pairs:
        raise TabpilotError("There are too few rows or groups for any to be left out of a bootstrap sample.")
    return pairs


def point_632_plus(apparent: float, held_out: float, uninformed: float) -> float:
    """Efron and Tibshirani's (1997) blend of the training and out-of-bag errors, by how much the model over-fits."""
    capped = min(held_out, uninformed)
    overfit = (capped - apparent) / (uninformed - apparent) if capped > apparent else 0.0
    extra = (capped - apparent) * 0.368 * 0.632 * overfit / (1 - 0.368 * overfit)
    return 0.368 * apparent + 0.632 * held_out + extra


def _pair(held: np.ndarray) -> Pair:
    if held.all() or not held.any():
        raise TabpilotError("There are too few rows or groups to split this way. Ask for fewer or larger parts.")
    return np.flatnonzero(~held), np.flatnonzero(held)
