"""CatBoost's symmetric trees. It is given numbers only, since its own statistics of categories are not trees."""

import json
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from tabpilot.builtin.models.boosting import LINKS, Booster, choose_objective
from tabpilot.builtin.models.gpu import fit_where_fastest
from tabpilot.builtin.models.trees import Tree, forest_of
from tabpilot.recipes.contracts import Brief, Control, Fitted, Proposal, Rows
from tabpilot.scoring.steps import Forest
from tabpilot.tasks.base import Link

_LOSSES = {"binary": "Logloss", "multiclass": "MultiClass", "squared": "RMSE", "absolute": "MAE"}
_ON_GPU = {"task_type": "GPU", "devices": "0", "gpu_ram_part": 0.5}  # By default it takes 95% of every card.


@dataclass(frozen=True)
class CatBoost(Booster):
    depth: int = 6
    penalty: float = 3.0
    name, modules, extra, start_up, monotonic, interpretability = "catboost", ("catboost",), "boosters", 0.6, False, 6

    def round_seconds(self, rows: int, brief: Brief) -> float:
        features = len(brief.features)
        bins = sum(min(feature.distinct, 128) for feature in brief.features)
        return 3e-4 + brief.task.width**0.8 * (
            rows * (8e-8 + 4e-10 * self.depth * features) + 2**self.depth * bins * 1e-8
        )

    def propose(self, brief: Brief) -> Iterable[Proposal]:
        yield self.sized("CatBoost", brief, 0.2, 0.35, 2.5)

    def suggest(self, trial: Any, brief: Brief) -> Proposal:
        depth, penalty = trial.suggest_int("depth", 4, 8), trial.suggest_float("penalty", 0.5, 30, log=True)
        return replace(self, depth=depth, penalty=penalty).sized("CatBoost, tuned", brief, 1, 0.3, 2.5)

    def fit(self, rows: Rows, control: Control) -> Fitted:
        import catboost

        rows = _with_every_class(rows)
        return fit_where_fastest(partial(self._fit, rows, control), rows, control, catboost.CatBoostError)

    def _fit(self, rows: Rows, control: Control, on_gpu: bool) -> Fitted:
        import catboost

        objective, stop = choose_objective(rows, control.loss, multiplicative=False), control.stop
        parameters = {
            "loss_function": _LOSSES[objective],
            "iterations": control.iterations or self.rounds,
            "learning_rate": self.rate,
            "depth": self.depth,
            "l2_leaf_reg": self.penalty,
            "border_count": 128,
            "leaf_estimation_iterations": 1,
            "random_seed": control.seed,
            "thread_count": 1,
            "logging_level": "Silent",
            "allow_writing_files": False,
        }
        model = catboost.CatBoost(parameters | (_ON_GPU if on_gpu else {})).fit(
            catboost.Pool(rows.x, rows.y, weight=rows.weight, thread_count=1),
            eval_set=stop and catboost.Pool(stop.x, stop.y, weight=stop.weight, thread_count=1),
            early_stopping_rounds=2 * self.patience if stop else None,
            # On a GPU it takes no callback, and needs none: its rounds are as many as a CPU has time for.
            callbacks=None if on_gpu else [SimpleNamespace(after_iteration=lambda _: not control.late)],
        )
        done = min(model.tree_count_ + 2 * self.patience, self.rounds)
        return self.fitted(forest_from_catboost(model, LINKS[objective]), model.tree_count_, done)


def _with_every_class(rows: Rows) -> Rows:
    """CatBoost drops a class with no rows, so it gets one that weighs next to nothing."""
    if rows.task.width == 1 or not len(absent := np.setdiff1d(np.arange(rows.task.width), rows.y)):
        return rows
    y, weight = np.append(rows.y, absent), np.append(rows.weight, np.full(len(absent), 1e-6))
    return replace(rows, x=np.vstack([rows.x, rows.x[np.zeros_like(absent)]]), y=y, weight=weight)


def forest_from_catboost(model: Any, link: Link) -> Forest:
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(f"{folder}/model.json", format="json")
        saved = json.loads(Path(folder, "model.json").read_text(encoding="utf-8"))
    scale, bias = saved["scale_and_bias"]
    trees = []
    for tree in saved["oblivious_trees"]:
        # A split's answer is one bit of the leaf's number, the last split the highest. So the last is the root.
        splits = (tree["splits"] or [])[::-1]
        nodes, inner = np.arange(2 ** (len(splits) + 1) - 1), 2 ** len(splits) - 1
        level = np.log2(nodes + 1).astype(int)
        feature, border = (
            np.array([*(split[key] for split in splits), 0])[level] for key in ("float_feature_index", "border")
        )
        leaves = scale * np.array(tree["leaf_values"]).reshape(inner + 1, -1)
        left = np.where(nodes < inner, 2 * nodes + 1, -1)
        trees.append(Tree(left, left + 1, feature, border, nodes >= 0, np.vstack([leaves[1:], leaves])))
    return forest_of(trees, np.broadcast_to(bias, trees[0].values.shape[1]), link)
