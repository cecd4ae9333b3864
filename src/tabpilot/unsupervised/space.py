"""Mixed columns as coordinates of like scale, in which the distance between two rows means something."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from tabpilot.experiment.dataset import Dataset
from tabpilot.recipes.contracts import Feature
from tabpilot.scoring.graph import Graph, Node
from tabpilot.scoring.steps import Curves, Lookup, LookupTable

Role = Literal["value", "blank", "level", "rarity"]
MOST_LEVELS = 20
_FAR = np.concatenate([np.arange(0.25, 6, 0.25), [6, 8, 12, 20, 50]])
_KNOTS = 2 * len(_FAR) + 1


@dataclass(frozen=True)
class Space:
    """A number gives its scaled `value`, 0 if missing, and a `blank` mark. A category gives a mark for each common
    `level`, and its `rarity`. `x` holds the training rows, and `owners` the place in `features` of each coordinate.
    """

    features: Sequence[Feature]
    nodes: list[Node]
    names: np.ndarray
    roles: np.ndarray
    owners: np.ndarray
    x: np.ndarray

    @classmethod
    def of(cls, data: Dataset, features: Sequence[Feature], extremes: bool) -> Self:
        """With `extremes`, a number far out stays far out. Otherwise it counts as the edge of the usual range."""
        values = dict(zip(data.schema.features, data.block.T, strict=True))
        nodes, curves, pieces = [], {}, list[tuple[str, Role, int]]()
        for place, feature in enumerate(features):
            if feature.kind == "category":
                table = _level_table(values[feature.name])
                roles: list[Role] = ["level"] * (len(table.default) - 1)
                names = slots(f"column {place}", len(table.default))
                nodes.append(Node(Lookup((table,)), (feature.name,), names))
                pieces += [(name, role, place) for name, role in zip(names, [*roles, "rarity"], strict=True)]
            else:
                names = slots(f"column {place}", 2)
                curves[feature.name] = (*_curve(values[feature.name], extremes), names)
                pieces += [(names[0], "value", place), (names[1], "blank", place)]
        if curves:
            knots, tables, outputs = zip(*curves.values(), strict=True)
            nodes.append(Node(Curves(np.stack(knots), np.stack(tables)), tuple(curves), sum(outputs, ())))
        every, kinds, owners = zip(*pieces, strict=True)
        x = Graph.of(nodes, every).bind(data.schema.features)(data.block, None)
        return cls(features, nodes, np.array(every, object), np.array(kinds), np.array(owners), x)

    def where(self, *roles: Role) -> np.ndarray:
        return np.flatnonzero(np.isin(self.roles, roles))


def slots(name: str, width: int) -> tuple[str, ...]:
    return tuple(f"\0{name}.{k}" for k in range(width))  # No column's name starts with NUL.


def _level_table(codes: np.ndarray) -> LookupTable:
    """Missing is a level like any other. Rarity is 0 for a level as common as the typical row's, and grows slowly."""
    keys, counts = np.unique(codes, return_counts=True)
    common = np.argsort(-counts, kind="stable")[: np.clip((counts >= 0.01 * len(codes)).sum(), 2, MOST_LEVELS)]
    typical = counts @ counts / len(codes)
    rarity = np.log(typical / np.append(counts, 0.5)).clip(0) / 2
    rows = np.column_stack([np.arange(len(keys) + 1)[:, None] == common, rarity]).astype(np.float32)
    return LookupTable(keys[:, None], rows[:-1], rows[-1])


def _curve(values: np.ndarray, extremes: bool) -> tuple[np.ndarray, np.ndarray]:
    """The knots and table that scale one number. The wildest 1% of its values have no say in the scale."""
    known = values[~np.isnan(values)].astype(float)
    low, high = np.quantile(known, 0.005, method="higher"), np.quantile(known, 0.995, method="lower")
    usual = known.clip(low, high) if low < high else known
    unit = _log_unit(usual)

    def bend(numbers: np.ndarray) -> np.ndarray:
        return np.arcsinh(numbers / unit) if unit else numbers

    bent = bend(usual)
    # A flag's two values lie as far apart as two levels of a category, however rare one is.
    widest = 8 if len(np.unique(bent)) > 2 else 4 if extremes else 2**0.5
    centre, spread = np.median(bent), max(bent.std(), np.ptp(bent) / widest) or max(abs(bent[0]), 1)
    grid = centre + spread * np.r_[-_FAR[::-1], 0, _FAR] if extremes else np.linspace(bent.min(), bent.max(), _KNOTS)
    knots = np.unique((unit * np.sinh(grid.clip(-200, 200)) if unit else grid).clip(-1e30, 1e30).astype(np.float32))
    table = np.zeros((_KNOTS + 1, 2), np.float32)
    table[: len(knots), 0], table[-1, 1] = (bend(knots.astype(float)) - centre) / spread, 1
    return np.pad(knots, (0, _KNOTS - len(knots)), constant_values=np.inf), table


def _log_unit(values: np.ndarray) -> float | None:
    """The size from which a skewed number is taken on a signed log scale, or None if that would not help."""
    if abs(skew := _skew(values)) < 1.5:
        return None
    short_tail = -np.quantile(values * np.sign(skew), 0.02)  # If that crosses zero, it must not be bent.
    unit = float(max(np.quantile(np.abs(values[values != 0]), 0.25), 2 * short_tail))
    return unit if abs(_skew(np.arcsinh(values / unit))) < 0.6 * abs(skew) else None


def _skew(values: np.ndarray) -> float:
    return float(np.mean(((values - values.mean()) / (values.std() or 1)) ** 3))
