"""XGBoost, grown level by level, which makes it unlike LightGBM."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tabpilot.builtin.models.boosting import LINKS, Booster, choose_objective
from tabpilot.builtin.models.gpu import fit_where_fastest
from tabpilot.builtin.models.trees import Tree, forest_of
from tabpilot.recipes.contracts import Brief, Control, Fitted, Proposal, Rows
from tabpilot.scoring.steps import Forest
from tabpilot.splits.folds import spaced
from tabpilot.tasks.base import Link, invert_link

_BINNING_ROWS = 50_000
_OBJECTIVES = {
    "binary": "binary:logistic",
    "multiclass": "multi:softprob",
    "squared": "reg:squarederror",
    "absolute": "reg:absoluteerror",
    "poisson": "count:poisson",
}


@dataclass(frozen=True)
class XGBoost(Booster):
    depth: int = 6
    leaf_weight: float = 1.0
    feature_share: float = 0.6
    penalty: float = 2.0
    name, modules, extra, start_up, monotonic, interpretability = "xgboost", ("xgboost",), "boosters", 1.3, False, 6

    def round_seconds(self, rows: int, brief: Brief) -> float:
        features, leaves = len(brief.features), min(2**self.depth / 1.5, rows / 25 / brief.task.width**0.7)
        return 3e-4 + brief.task.width * (
            rows * (3e-8 + self.depth * (2e-9 + 2.5e-10 * features)) + leaves * features * 6e-7
        )

    def propose(self, brief: Brief) -> Iterable[Proposal]:
        yield replace(self, depth=4 if brief.rows < 3_000 else 6).sized("XGBoost", brief, 0.15, 0.25)

    def suggest(self, trial: Any, brief: Brief) -> Proposal:
        variant = replace(
            self,
            depth=trial.suggest_int("depth", 3, 8),
            leaf_weight=trial.suggest_float("leaf_weight", 0.1, 20, log=True),
            feature_share=trial.suggest_float("feature_share", 0.2, 1.0),
            penalty=trial.suggest_float("penalty", 0.1, 30, log=True),
        )
        return variant.sized("XGBoost, tuned", brief, 1, 0.3)

    def fit(self, rows: Rows, control: Control) -> Fitted:
        import xgboost

        fit = partial(self._fit, rows, control)
        if not xgboost.build_info()["USE_CUDA"]:
            return fit(False)
        return fit_where_fastest(fit, rows, control, xgboost.core.XGBoostError)

    def _fit(self, rows: Rows, control: Control, on_gpu: bool) -> Fitted:
        import xgboost

        objective = choose_objective(rows, control.loss, self.multiplicative)
        link, guess = LINKS[objective], rows.mean_output
        base = invert_link(link, np.maximum(guess, 1e-4)[None] if link != "identity" else guess[None])

        def matrix(kind: type, part: Rows, **more: Any) -> Any:
            margin = np.repeat(base, len(part), axis=0)
            return kind(part.x, part.y, weight=part.weight, base_margin=margin, nthread=1, **more)

        parameters = {
            "objective": _OBJECTIVES[objective],
            "eta": self.rate,
            "max_depth": self.depth,
            "min_child_weight": self.leaf_weight / rows.task.width,
            "subsample": 0.8,
            "colsample_bylevel": self.feature_share,
            "lambda": self.penalty,
            "seed": control.seed,
            "nthread": 1,
            "device": "cuda" if on_gpu else "cpu",
        } | ({"num_class": rows.task.width} if objective == "multiclass" else {})
        sample = spaced(len(rows), _BINNING_ROWS)
        bins = xgboost.QuantileDMatrix(rows.x[sample], nthread=1) if len(sample) < len(rows) else None
        data = matrix(xgboost.QuantileDMatrix, rows, ref=bins)  # A byte for each value; a DMatrix takes eight more.
        stop = [matrix(xgboost.DMatrix, control.stop)] if control.stop else []
        booster = xgboost.Booster(parameters, [data, *stop])

        def grow(done: int) -> float | None:
            booster.update(data, done)
            return float(booster.eval(stop[0]).rpartition(":")[2]) if stop else None

        best, done = self.boost(grow, control)
        return self.fitted(forest_from_booster(booster[:best], base[0], link), best, done)


def forest_from_booster(booster: Any, base: np.ndarray, link: Link) -> Forest:
    model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
    trees = []
    for tree, output in zip(model["trees"], model["tree_info"], strict=True):
        numbers = np.array(tree["split_conditions"], np.float32)  # A threshold at a split, and the value at a leaf.
        left, right, feature = (np.array(tree[key]) for key in ("left_children", "right_children", "split_indices"))
        at_most = np.nextafter(numbers, np.float32(-np.inf))  # XGBoost sends a value left if it is less.
        trees.append(Tree(left, right, feature, at_most, np.array(tree["default_left"]), numbers[:, None], output))
    return forest_of(trees, base, link)
