"""The methods that a forecast tries, in order of promise and sized to the budget."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tabpilot.builtin.models.lightgbm import LightGBM
from tabpilot.builtin.models.linear import Linear
from tabpilot.builtin.models.mlp import MLP
from tabpilot.forecasting.methods import MOST_FOR_EACH_VALUE, Fixed, Learning, Method, Problem
from tabpilot.scoring.forecast.features import Anchor, Features
from tabpilot.scoring.forecast.question import SeasonalNaive
from tabpilot.scoring.forecast.smoothing import LONGEST_SEASON, Smoothing, TopDown

BASELINE = "seasonal_naive"
BUILT_IN = (BASELINE, "naive", "ets", "theta", "linear", "lightgbm", "mlp")
_FEWEST_IN_A_GROUP, _MOST_GROUPS = 3, 200
_TREE_ROW_SECONDS, _LINEAR_ROW_SECONDS, _BATCH_SECONDS = 1.6e-7, 8e-6, 4e-4
_MOST_ROWS = 600_000


@dataclass(frozen=True)
class Portfolio:
    """One fit of every method should take `seconds` on a reference core. `floored` forecasts stop at zero."""

    problem: Problem
    features: Features
    seconds: float
    floored: bool

    def methods(self, names: Sequence[str]) -> list[Method]:
        """The baseline, and then those that go by one of the `names`."""
        baseline = Fixed("Seasonal naive", BASELINE, SeasonalNaive(self.problem.layout.season))
        return [baseline, *(method for method in self._all(names) if method.name in names)]

    def boosted(
        self, label: str, share: float, anchor: Anchor, relative: bool, pace: float, random_splits: bool = False
    ) -> Learning:
        """`pace` is the learning rate times the rounds, for a few thousand values. More values bear more."""
        seconds, values = share * self.seconds, self._values
        rows = self._rows(seconds / (120 * _TREE_ROW_SECONDS))
        learnt = min(values, rows)
        leaves = int(np.clip(learnt**0.42 / 2.5, 4, 96))
        rounds = int(np.clip(seconds / (rows * _TREE_ROW_SECONDS + leaves * 3e-5), 30, 500))
        learner = LightGBM(
            rate=round(min(pace * np.clip((learnt / 5000) ** 0.3, 0.5, 2) / rounds, 0.25), 4),
            rounds=rounds,
            leaves=leaves,
            leaf_rows=int(np.clip(rows**0.5 / 4, 5, 100)),
            feature_share=0.4,
            multiplicative=False,
            split_categories=False,
            random_splits=random_splits,
        )
        return Learning(label, "lightgbm", learner, replace(self.features, anchor=anchor, relative=relative), rows)

    @property
    def _values(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.problem.panel.y)))

    def _rows(self, affordable: float) -> int:
        offered = self._values * min(self.problem.layout.horizon, MOST_FOR_EACH_VALUE)
        return int(min(max(affordable, 3000), offered, _MOST_ROWS))

    def _groupings(self) -> list[int]:
        """The static categories that put several series in each group, the coarsest first."""
        layout, panel = self.problem.layout, self.problem.panel
        counts = {by: len(np.unique(panel.static[by])) for by, c in enumerate(layout.static) if c.kind == "category"}
        most = min(_MOST_GROUPS, len(panel.y) / _FEWEST_IN_A_GROUP)
        return sorted((by for by, count in counts.items() if 1 < count <= most), key=counts.__getitem__)

    def _all(self, names: Sequence[str]) -> Iterator[Method]:
        layout, y = self.problem.layout, self.problem.panel.y
        positive = self.floored or bool(np.nanmin(y) >= 0)
        if layout.season > 1 or BASELINE not in names:
            yield Fixed("Naive", "naive", SeasonalNaive(1))
        seasons = [season for season in layout.seasons if season <= min(LONGEST_SEASON, y.shape[1] / 1.5)][:2]
        for season in seasons or [1]:
            suffix = f", season {season}" * (len(seasons) > 1)
            yield Fixed(f"ETS{suffix}", "ets", Smoothing(season))
            yield Fixed(f"Theta{suffix}", "theta", Smoothing(season, theta=True))
        if positive and len(y) >= 2 * _FEWEST_IN_A_GROUP:
            yield Fixed("ETS, top down", "ets", TopDown(season))
            for by in self._groupings()[:2]:
                yield Fixed(f"ETS, top down by {layout.static[by].name}", "ets", TopDown(season, by=by))
        # Splits drawn at random are slower to fit the noise of a few values.
        few = self._values < 10_000
        yield self.boosted("LightGBM", 0.3, "seasonal", positive, 5 if few else 8, random_splits=few)
        seasonal = replace(self.features, anchor="seasonal")
        rows = self._rows(0.05 * self.seconds / _LINEAR_ROW_SECONDS)
        linear = Linear(penalty=min(300, rows / 30), multiplicative=False)
        yield Learning("Linear", "linear", linear, replace(seasonal, relative=positive), rows)
        if self.seconds > 0.3 or not {*BUILT_IN} <= {*names}:
            steps = int(np.clip(0.3 * self.seconds / _BATCH_SECONDS, 100, max(100, self._values / 5)))
            network = MLP(width=64, knots=16, steps=steps, dropout=0.02, multiplicative=False)
            yield Learning("MLP", "mlp", network, seasonal, self._rows(min(32 * steps, 200_000)))
        yield self.boosted("LightGBM, from the level", 0.25, "level", False, 8)
        if self.seconds > 2:
            yield self.boosted("LightGBM, by spread", 0.2, "seasonal", False, 8, random_splits=not few)
