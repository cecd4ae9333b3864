"""A model as an MLflow pyfunc: how it is saved, and the hook by which MLflow loads it."""

from pathlib import Path
from typing import Any

import mlflow.pyfunc

from tabpilot.export.bundle import PACKAGE
from tabpilot.scoring.model import Model, load


def save_pyfunc(model: Model, file: Path, folder: Path, requirements: list[str]) -> None:
    mlflow.pyfunc.save_model(
        folder,
        loader_module=__name__,
        data_path=str(file),
        code_paths=[str(PACKAGE)],
        pip_requirements=requirements,
        metadata={"tabpilot_model": model.id},
    )


def _load_pyfunc(path: str) -> Any:
    """Whoever loads an MLflow model runs the code in its folder already, so its custom recipes ask no more trust."""
    return load(path, trust=True)
