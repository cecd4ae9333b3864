"""How each system is trained and scored. Runs in the system's own environment, so imports are local."""

import pickle
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from text_systems import tfidf
from trained import Trained


def tabpilot(rows: pd.DataFrame, spec: dict, seconds: float, folder: Path, **settings: Any) -> Trained:
    import tabpilot as tp

    experiment = tp.train(
        rows,
        target=spec["target"],
        task=spec["task"],
        metric=spec["metric"],
        time_limit=seconds,
        out=folder,
        **settings,
    )
    model = experiment.model

    def predict(table: pd.DataFrame) -> Any:
        answers = model.predict(table)
        return answers.iloc[:, 0] if spec["task"] == "regression" else answers.iloc[:, 1:]

    return Trained(
        predict,
        lambda row: partial(model.predict_row, row.to_dict("records")[0]),
        lambda: (folder / "model.tabpilot").stat().st_size,
        experiment.score.value,
    )


def autogluon(rows: pd.DataFrame, spec: dict, seconds: float, folder: Path, **options: Any) -> Trained:
    from autogluon.tabular import TabularPredictor

    metric = {"auc": "roc_auc", "logloss": "log_loss", "rmse": "root_mean_squared_error"}[spec["metric"]]
    predictor = TabularPredictor(
        spec["target"], problem_type=spec["task"], eval_metric=metric, path=str(folder), verbosity=0
    ).fit(rows, time_limit=seconds, **options)
    predictor.persist()

    def predict(table: pd.DataFrame) -> Any:
        if spec["task"] == "regression":
            return predictor.predict(table)
        return predictor.predict_proba(table).sort_index(axis=1)

    return Trained(
        predict,
        lambda row: partial(predict, row),
        lambda: sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()),
    )


def flaml(rows: pd.DataFrame, spec: dict, seconds: float, folder: Path) -> Trained:
    from flaml import AutoML

    regression = spec["task"] == "regression"
    automl = AutoML()
    automl.fit(
        rows.drop(columns=spec["target"]),
        rows[spec["target"]],
        task="regression" if regression else "classification",
        metric={"auc": "roc_auc", "logloss": "log_loss", "rmse": "rmse"}[spec["metric"]],
        time_budget=seconds,
        verbose=0,
    )
    predict = automl.predict if regression else automl.predict_proba
    return Trained(predict, lambda row: partial(predict, row), lambda: len(pickle.dumps(automl)))


PEERS = {
    "autogluon-default": partial(autogluon, presets="medium_quality"),
    "autogluon-best": partial(autogluon, presets="best_quality_v150", dynamic_stacking=False, num_stack_levels=0),
    "flaml": flaml,
    "tfidf": tfidf,
}
OURS = {
    "tabpilot": tabpilot,
    "tabpilot-light": partial(tabpilot, max_latency_ms=0.18),
    "tabpilot-no-download": partial(tabpilot, encoder="none"),
}
SYSTEMS = OURS | PEERS
