"""Each cluster in words: the few columns in which it differs most from all the rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import rankdata

from tabpilot.data.schema import CategoryColumn, Column
from tabpilot.experiment.dataset import Dataset
from tabpilot.recipes.contracts import Feature

Trait = tuple[float, str]
"""How far a cluster's share or mean rank lies from that of the other rows, from 0 to 1, and the same in words."""
_LEAST_DIFFERENCE, _MOST_TRAITS = 0.2, 3


def describe_clusters(
    data: Dataset, features: Sequence[Feature], labels: np.ndarray, count: int
) -> list[dict[str, Any]]:
    columns = {column.name: column for column in data.schema.columns}
    values = dict(zip(data.schema.features, data.block.T, strict=True))
    members = [labels == cluster for cluster in range(count)]
    traits = [_traits(f, columns[f.sources[0]], values[f.name], members) for f in features]
    described = []
    for cluster, its in enumerate(zip(*traits, strict=True)):
        strongest = [words for size, words in sorted(its, reverse=True)[:_MOST_TRAITS] if size >= _LEAST_DIFFERENCE]
        rows = members[cluster]
        words = "; ".join(strongest) or "close to the overall mix in every column"
        described.append({"cluster": cluster, "rows": int(rows.sum()), "share": rows.mean(), "description": words})
    return described


def _traits(feature: Feature, column: Column, values: np.ndarray, members: list[np.ndarray]) -> list[Trait]:
    if isinstance(column, CategoryColumn):
        codes = np.nan_to_num(values, nan=len(column.levels)).astype(int)
        return [_level_trait(column, codes, rows) for rows in members]
    known = ~np.isnan(values)
    ranks = (rankdata(values[known]) - 0.5) / known.sum()
    return [_number_trait(feature, values[known], ranks, rows[known]) for rows in members]


def _level_trait(column: CategoryColumn, codes: np.ndarray, rows: np.ndarray) -> Trait:
    inside, outside = (np.bincount(codes[p], minlength=codes.max() + 1) / max(p.sum(), 1) for p in (rows, ~rows))
    code = int((inside - outside).argmax())
    level = repr(column.levels[code]) if code < len(column.levels) else "blank"
    words = f"{column.name} is {level} in {inside[code]:.0%} (overall {np.mean(codes == code):.0%})"
    return inside[code] - outside[code], words


def _number_trait(feature: Feature, values: np.ndarray, ranks: np.ndarray, rows: np.ndarray) -> Trait:
    if rows.all() or not rows.any():
        return 0.0, ""

    def show(value: float) -> str:
        if feature.kind == "date":
            return str(np.datetime64(int(value), "D"))
        value = float(value) + feature.origin
        return f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"

    lead = 2 * (ranks[rows].mean() - ranks[~rows].mean())
    narrowness = 1 - np.abs(ranks[rows] - 0.5).mean() / max(np.abs(ranks[~rows] - 0.5).mean(), 1e-9)
    low, high = (show(value) for value in np.quantile(values[rows], [0.1, 0.9], method="nearest"))
    less, more = ("early", "late") if feature.kind == "date" else ("low", "high")
    how = "middling" if narrowness > 1.5 * abs(lead) else more if lead > 0 else less
    name, span = f"length of {feature.name}" if feature.kind == "text" else feature.name, f"{low} to {high}"
    overall = show(np.quantile(values, 0.5, method="nearest"))
    words = f"{how} {name} (mostly {low if low == high else span}; overall median {overall})"
    return 0.0 if low == high == overall else max(abs(lead), narrowness / 1.5), words
