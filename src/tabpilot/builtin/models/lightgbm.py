"""LightGBM, in several styles."""

import math
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from tabpilot.builtin.models.boosting import LINKS, Booster, choose_objective
from tabpilot.builtin.models.lightgbm_text import forest_from_text
from tabpilot.builtin.models.linear import Linear
from tabpilot.errors import TabpilotError
from tabpilot.recipes.contracts import Brief, Control, Fitted, Proposal, Rows
from tabpilot.scoring.steps import Step, Sum

_OBJECTIVES = {"squared": "l2", "absolute": "l1"}
_MOST_LEVELS, _CELLS_A_THREAD = 64, 5_000_000
_ADDITIVE, _MOST_ADDITIVE_CELLS = Linear(penalty=10, ramps=6), 1_000_000


@cache
def _library() -> Any:
    """LightGBM without its scikit-learn and pandas glue, whose imports would take over a second of a short run.

    The copy is private: a recipe that imports LightGBM itself gets the whole of it.
    """
    hidden = {"sklearn", "pandas", "matplotlib", "pyarrow"} - sys.modules.keys()
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    before = set(sys.modules)
    try:
        return import_module("lightgbm")
    except OSError as error:
        raise TabpilotError(
            "LightGBM needs the OpenMP library. Run `apt-get install libgomp1` on Debian or Ubuntu, "
            "or `brew install libomp` on macOS."
        ) from error
    finally:
        for name in hidden | {name for name in sys.modules.keys() - before if name.startswith("lightgbm")}:
            del sys.modules[name]


@dataclass(frozen=True)
class LightGBM(Booster):
    """With a `head_start`, the trees go on from an additive model, which draws smooth trends better than they can."""

    leaves: int = 31
    leaf_rows: int = 20
    row_share: float = 1.0
    feature_share: float = 0.6
    penalty: float = 1.0
    random_splits: bool = False
    split_categories: bool = True
    head_start: bool = False
    name = "lightgbm"

    def round_seconds(self, rows: int, brief: Brief) -> float:
        used = max(1, self.feature_share * len(brief.features))
        bins = self.feature_share * sum(min(feature.distinct, 255, rows // 3) for feature in brief.features)
        leaves = min(self.leaves, max(2, rows / self.leaf_rows / 1.5 / brief.task.width**0.7))
        passes = 1 + math.log2(leaves) / 2
        search = (5e-9 if self.random_splits else 9e-9) * bins + 4e-7 * used + 2e-6
        return brief.task.width * (rows * (1e-8 + passes * (1.2e-8 + 1e-9 * used)) + leaves * search)

    def propose(self, brief: Brief) -> Iterable[Proposal]:
        # Problems with much to learn in many rows want larger trees.
        leaves = int(np.clip((brief.rows * min(brief.pace or 8, 30) / 8) ** 0.42 / 2.5, 6, 127))
        leaf_rows = int(np.clip(brief.rows**0.5 / 6, 4, 60))
        plain = replace(self, leaves=leaves, leaf_rows=leaf_rows, feature_share=0.5)
        yield plain.sized("LightGBM", brief, 0.3 if brief.pace else 1, 1.0)
        wild = replace(plain, leaves=min(2 * leaves, 200), leaf_rows=leaf_rows // 2, random_splits=True)
        yield replace(wild, feature_share=0.7, multiplicative=False).sized(
            "LightGBM, random splits", brief, 0.2, 0.7, 1.6
        )
        if _suits_head_start(brief):
            yield replace(plain, head_start=True).sized("LightGBM, head start", brief, 0.15, 0.75)
        shallow = replace(plain, leaves=max(4, leaves // 4), feature_share=0.3, row_share=0.8, split_categories=False)
        yield shallow.sized("LightGBM, shallow", brief, 0.15, 0.5, 2.5)

    def suggest(self, trial: Any, brief: Brief) -> Proposal:
        variant = replace(
            self,
            leaves=trial.suggest_int("leaves", 4, int(np.clip(brief.rows / 40, 16, 255)), log=True),
            leaf_rows=trial.suggest_int("leaf_rows", 2, int(np.clip(brief.rows / 100, 12, 200)), log=True),
            row_share=trial.suggest_categorical("row_share", [1.0, 0.75]),
            feature_share=trial.suggest_float("feature_share", 0.15, 0.9),
            penalty=trial.suggest_float("penalty", 0.01, 30, log=True),
            random_splits=trial.suggest_categorical("random_splits", [False, True]),
            split_categories=trial.suggest_categorical("split_categories", [False, True]),
            multiplicative=trial.suggest_categorical("multiplicative", [True, False]),
            head_start=_suits_head_start(brief) and trial.suggest_categorical("head_start", [False, True]),
        )
        slowness = (1.6 if variant.random_splits else 1) * max(1, 24 / variant.leaves) ** 0.6
        return variant.sized("LightGBM, tuned", brief, 1, 0.5, slowness)

    def sized(self, label: str, brief: Brief, share: float, promise: float, slowness: float = 1.0) -> Proposal:
        proposal = super().sized(label, brief, share, promise, slowness)
        return replace(proposal, seconds=proposal.seconds + self.head_start * brief.rows * _ADDITIVE.row_seconds(brief))

    def fit(self, rows: Rows, control: Control) -> Fitted:
        lightgbm = _library()
        objective = choose_objective(rows, control.loss, self.multiplicative)
        parameters = self._parameters(rows, control, _OBJECTIVES.get(objective, objective))
        categories = [
            i
            for i, feature in enumerate(rows.features)
            if self.split_categories and feature.kind == "category" and 2 < feature.distinct <= _MOST_LEVELS
        ]
        link = LINKS[objective]
        start = _ADDITIVE.margin(rows, link, control, 0.8) if self.head_start else None
        data = lightgbm.Dataset(**_given(rows, start), categorical_feature=categories, params=parameters)
        booster = lightgbm.Booster(parameters, data)
        if control.stop:
            booster.add_valid(data.create_valid(**_given(control.stop, start), params=parameters), "stop")

        def grow(_: int) -> float | None:
            booster.update()
            return booster.eval_valid()[0][2] if control.stop else None

        best, done = self.boost(grow, control)
        forest = forest_from_text(booster.model_to_string(num_iteration=best), rows.task.width, link)
        step = Sum((start, replace(forest, link="identity")), link) if start else forest
        return self.fitted(step, best, done, booster.feature_importance("gain", best))

    def _parameters(self, rows: Rows, control: Control, objective: str) -> dict[str, Any]:
        parameters = {
            "objective": objective,
            "num_class": rows.task.width,
            "learning_rate": self.rate,
            "num_leaves": self.leaves,
            "min_data_in_leaf": max(1, min(self.leaf_rows, len(rows) // 10)),
            "min_data_in_bin": 1 if len(rows) < 500 else 3,
            "bagging_fraction": self.row_share,
            "bagging_freq": int(self.row_share < 1 and len(rows) > 20),
            "feature_fraction": max(self.feature_share, min(1, 3 / len(rows.features))),
            "lambda_l2": self.penalty,
            "extra_trees": self.random_splits,
            "min_data_per_group": int(np.clip(len(rows) / 100, 5, 100)),
            "poisson_max_delta_step": 0.1,
            "bin_construct_sample_cnt": 50_000,
            "feature_pre_filter": False,
            "seed": control.seed,
            "deterministic": True,
            "force_col_wise": True,
            "is_enable_sparse": False,
            "enable_bundle": False,
            "num_threads": min(control.threads, rows.x.size // _CELLS_A_THREAD + 1),
            "verbosity": -1,
        }
        directions = [feature.direction for feature in rows.features]
        if any(directions):
            parameters["monotone_constraints"] = directions
            if objective == "l1":  # It refits leaves to medians afterwards, which would break the constraints.
                parameters |= {"objective": "huber", "alpha": 0.2, "learning_rate": 3 * self.rate}
        return parameters


def _suits_head_start(brief: Brief) -> bool:
    """Not the first model, which must rank the features and set the pace, nor a table on which trees need no help."""
    return bool(brief.pace) and brief.rows * len(brief.features) <= _MOST_ADDITIVE_CELLS


def _given(rows: Rows, start: Step | None) -> dict[str, Any]:
    weight = rows.weight if np.ptp(rows.weight) > 0 else None
    return {"data": rows.x, "label": rows.y, "weight": weight, "init_score": start and start.apply(rows.x).ravel("F")}
