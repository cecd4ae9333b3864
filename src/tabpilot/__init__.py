"""Automated machine learning for tables.

Names are imported on first use, so that a program which only scores never loads a training library.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tabpilot.analysis.comparison import compare, compare_estimators
    from tabpilot.analysis.criteria import information_criteria
    from tabpilot.analysis.diagnosis import diagnose
    from tabpilot.analysis.drift import drift
    from tabpilot.analysis.evaluate import evaluate, evaluate_clusters, evaluate_predictions
    from tabpilot.analysis.evaluation import Evaluation
    from tabpilot.analysis.monitoring import monitor
    from tabpilot.analysis.predictors import Predictions
    from tabpilot.analysis.resampling import resample, split
    from tabpilot.api import refit, resume, train
    from tabpilot.data.infer import read
    from tabpilot.data.sources import Source
    from tabpilot.errors import TabpilotError
    from tabpilot.estimators import AutoClassifier, AutoRegressor
    from tabpilot.experiment.recipe_checks import check_recipes
    from tabpilot.experiment.results import Experiment, open_experiment
    from tabpilot.explaining.contributions import explain, reasons
    from tabpilot.explaining.dependence import dependence
    from tabpilot.explaining.fairness import fairness
    from tabpilot.explaining.importance import importance
    from tabpilot.explaining.surrogate import surrogate
    from tabpilot.explaining.what_if import what_if
    from tabpilot.export.forms import export_docker, export_mlflow, export_onnx, onnx_inputs
    from tabpilot.findings import Finding, TabpilotWarning
    from tabpilot.recipes.declare import recipe
    from tabpilot.report.profile import profile
    from tabpilot.scoring.model import Model, load
    from tabpilot.wrangling.making import wrangle

__version__ = "0.1.0"

__all__ = [
    "AutoClassifier",
    "AutoRegressor",
    "Evaluation",
    "Experiment",
    "Finding",
    "Model",
    "Predictions",
    "Source",
    "TabpilotError",
    "TabpilotWarning",
    "check_recipes",
    "compare",
    "compare_estimators",
    "dependence",
    "diagnose",
    "drift",
    "evaluate",
    "evaluate_clusters",
    "evaluate_predictions",
    "explain",
    "export_docker",
    "export_mlflow",
    "export_onnx",
    "fairness",
    "importance",
    "information_criteria",
    "load",
    "monitor",
    "onnx_inputs",
    "open_experiment",
    "profile",
    "read",
    "reasons",
    "recipe",
    "refit",
    "resample",
    "resume",
    "split",
    "surrogate",
    "train",
    "what_if",
    "wrangle",
]

_HOMES = {
    "analysis.comparison": ["compare", "compare_estimators"],
    "analysis.criteria": ["information_criteria"],
    "analysis.diagnosis": ["diagnose"],
    "analysis.drift": ["drift"],
    "analysis.evaluate": ["evaluate", "evaluate_clusters", "evaluate_predictions"],
    "analysis.evaluation": ["Evaluation"],
    "analysis.monitoring": ["monitor"],
    "analysis.predictors": ["Predictions"],
    "analysis.resampling": ["resample", "split"],
    "api": ["refit", "resume", "train"],
    "data.infer": ["read"],
    "estimators": ["AutoClassifier", "AutoRegressor"],
    "data.sources": ["Source"],
    "errors": ["TabpilotError"],
    "experiment.recipe_checks": ["check_recipes"],
    "experiment.results": ["Experiment", "open_experiment"],
    "explaining.contributions": ["explain", "reasons"],
    "explaining.dependence": ["dependence"],
    "explaining.fairness": ["fairness"],
    "explaining.importance": ["importance"],
    "explaining.surrogate": ["surrogate"],
    "explaining.what_if": ["what_if"],
    "export.forms": ["export_docker", "export_mlflow", "export_onnx", "onnx_inputs"],
    "findings": ["Finding", "TabpilotWarning"],
    "recipes.declare": ["recipe"],
    "report.profile": ["profile"],
    "scoring.model": ["Model", "load"],
    "wrangling.making": ["wrangle"],
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"tabpilot.{home}"), name)
    raise AttributeError(f"module 'tabpilot' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
