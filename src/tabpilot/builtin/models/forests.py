"""Extra trees and random forests."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from tabpilot.builtin.models.trees import Tree, forest_of
from tabpilot.recipes.contracts import Brief, Control, Fitted, Learner, Proposal, Rows

_FEWEST_TREES = 16


@dataclass(frozen=True)
class ExtraTrees(Learner):
    """`trees` is for each fold: the folds together make the forest."""

    trees: int = 40
    leaf_rows: int = 3
    feature_share: float = 0.5
    name, start_up = "extra_trees", 1.3
    label: ClassVar[str] = "Extra trees"
    estimator: ClassVar[str] = "ExtraTrees"
    promise: ClassVar[float] = 0.6
    cell_seconds: ClassVar[float] = 5e-9

    def propose(self, brief: Brief) -> Iterable[Proposal]:
        yield replace(self, leaf_rows=max(2, brief.rows // 3000))._sized(self.label, brief, 0.12)

    def suggest(self, trial: Any, brief: Brief) -> Proposal:
        fewest = max(1, brief.rows // 4000)
        variant = replace(
            self,
            leaf_rows=trial.suggest_int("leaf_rows", fewest, 8 * fewest, log=True),
            feature_share=trial.suggest_float("feature_share", 0.15, 1.0),
        )
        return variant._sized(f"{self.label}, tuned", brief, 1)

    def _sized(self, label: str, brief: Brief, share: float) -> Proposal:
        depth = math.log2(brief.rows / self.leaf_rows + 2)
        each = 6e-4 + brief.rows * depth * (self.feature_share * len(brief.features) + 4) * self.cell_seconds
        each *= 1 + brief.task.width // 20 / 4
        # The second bound keeps the file small: every leaf holds a value for each class.
        most = min(100, 150_000 * self.leaf_rows / brief.rows / brief.task.width**0.5)
        affordable = share * brief.seconds / each
        trees = int(max(_FEWEST_TREES, min(affordable, most)))
        # Where even the fewest trees overrun their share, the time does more for other models.
        promise = self.promise * min(1.0, affordable / _FEWEST_TREES) ** 0.5
        return Proposal(label, replace(self, trees=trees), trees * each * 1.2, promise)

    def fit(self, rows: Rows, control: Control) -> Fitted:
        from sklearn import ensemble

        classifies = rows.task.link != "identity"
        forest = getattr(ensemble, self.estimator + ("Classifier" if classifies else "Regressor"))(
            min_samples_leaf=self.leaf_rows, max_features=self.feature_share, random_state=control.seed, warm_start=True
        )
        forest.bootstrap |= bool(np.ptp(rows.weight))  # Weights count for little in small leaves unless rows are drawn.
        for trees in sorted({min(4, self.trees), self.trees // 2 + 1, self.trees}):
            forest.set_params(n_estimators=trees).fit(rows.x, rows.y, sample_weight=rows.weight)
            if control.late:
                break
        # Leaves are eased toward the overall shares, so that no class is ever called impossible.
        ease = 1 / (len(rows) ** 0.5 + 1) / 5 if classifies else 0.0
        base = ease * rows.mean_output
        outputs = rows.task.ideal(forest.classes_) if classifies else np.ones((1, 1))
        scale = outputs * (1 - ease) / len(forest.estimators_)
        converted = [Tree.from_sklearn(one.tree_, one.tree_.value[:, 0] @ scale) for one in forest.estimators_]
        return Fitted(forest_of(converted, base), importance=forest.feature_importances_)


@dataclass(frozen=True)
class RandomForest(ExtraTrees):
    feature_share: float = 0.3
    name, label, estimator, promise, cell_seconds = "random_forest", "Random forest", "RandomForest", 0.2, 1.2e-8
