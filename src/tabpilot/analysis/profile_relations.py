"""Pairs of columns that say much the same thing."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl

_STRONG, _MOST_COLUMNS, _MOST_PAIRS, _BINS, _LEVELS = 0.5, 300, 50, 8, 50


@dataclass(frozen=True)
class Relation:
    """`strength` is Spearman's correlation for two ordered columns, and Cramér's V where one is a category."""

    one: str
    other: str
    measure: str
    strength: float


def related_columns(coded: list[tuple[str, str, np.ndarray]]) -> list[Relation]:
    """The strongest pairs among the first 300 columns, each given as its name, kind and values."""
    coded = coded[:_MOST_COLUMNS]
    if len(coded) < 2 or len(coded[0][2]) < 10:
        return []
    ranks = np.array([pl.Series(values, nan_to_null=True).rank().to_numpy() for _, _, values in coded], float)
    spearman = _correlations(ranks)
    groups = [_groups(kind, values, rank) for (_, kind, values), rank in zip(coded, ranks, strict=True)]
    relations = []
    for (i, (one, kind, _)), (j, (other, other_kind, _)) in combinations(enumerate(coded), 2):
        if "category" in (kind, other_kind):
            relations.append(Relation(one, other, "Cramér's V", _cramers_v(groups[i], groups[j])))
        else:
            relations.append(Relation(one, other, "Spearman", float(spearman[i, j])))
    strong = [relation for relation in relations if abs(relation.strength) >= _STRONG]
    return sorted(strong, key=lambda relation: -abs(relation.strength))[:_MOST_PAIRS]


def association(kind: str, values: np.ndarray, groups: np.ndarray) -> float:
    """Cramér's V between a column and some groups of its rows."""
    ranks = pl.Series(values, nan_to_null=True).rank().to_numpy()
    return _cramers_v(_groups(kind, values, ranks), np.unique(groups, return_inverse=True)[1])


def _correlations(ranks: np.ndarray) -> np.ndarray:
    """Each pair's, over the rows where both have a value. Zero where those are too few to say."""
    present, values = np.isfinite(ranks).astype(float), np.nan_to_num(ranks)
    rows, sums = np.maximum(present @ present.T, 1), values @ present.T
    spreads = (values**2) @ present.T - sums**2 / rows
    scale = np.sqrt(np.maximum(spreads * spreads.T, 0))
    return np.where((rows >= 10) & (scale > 1e-3), (values @ values.T - sums * sums.T / rows) / (scale + 1e-30), 0)


def _groups(kind: str, values: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Levels, with the rare ones together, or ranges of like size. Missing values are a group."""
    codes = np.minimum(values, _LEVELS) if kind == "category" else (ranks - 1) * _BINS // len(ranks)
    return np.unique(np.nan_to_num(codes, nan=-1), return_inverse=True)[1]


def _cramers_v(one: np.ndarray, other: np.ndarray) -> float:
    """With Bergsma's correction (2013), without which columns of many levels all look related."""
    rows, height, width = len(one), one.max() + 1, other.max() + 1
    counts = np.bincount(one * width + other, minlength=height * width).reshape(height, width)
    dependence = (counts**2 / np.outer(counts.sum(axis=1), counts.sum(axis=0))).sum() - 1
    dependence -= (height - 1) * (width - 1) / (rows - 1)
    most = min(size - 1 - (size - 1) ** 2 / (rows - 1) for size in (height, width))
    return float(np.sqrt(np.clip(dependence / most, 0, 1))) if most > 0 else 0.0
