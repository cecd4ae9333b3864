"""The functions that users call. Each takes a model, an experiment or the path of either, and imports its own extra."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tabpilot.analysis.predictors import open_model
from tabpilot.archive import holds_code
from tabpilot.data.outputs import refuse_overwriting
from tabpilot.errors import TabpilotError
from tabpilot.export.bundle import PACKAGE, new_folder, requirements
from tabpilot.files import replacing
from tabpilot.scoring.model import MODEL_FILE
from tabpilot.scoring.samples import made_up_rows

if TYPE_CHECKING:
    from tabpilot.export.onnx.agreement import Agreement

_CHECKED_ROWS, _MOST_DIFFERENCE, _MOST_OTHER_LABELS = 500, 1e-4, 2
_SERVER = ("tabpilot.cli", "tabpilot.serve.app", "tabpilot.serve.running")


def export_onnx(model: Any, path: str | Path, *, trust: bool = False) -> "Agreement":
    """Write the whole pipeline as ONNX, but only if ONNX Runtime then gives the model's answers on made-up rows."""
    if isinstance(model, str | Path):
        refuse_overwriting(Path(path), [Path(model, MODEL_FILE) if Path(model).is_dir() else model])
    model = open_model(model, trust)
    with _extra("onnx"):
        from tabpilot.export.onnx.agreement import compare, open_session
        from tabpilot.export.onnx.pipeline import build, refuse_unexportable

        refuse_unexportable(model)
        graph = build(model).SerializeToString()
        agreement = compare(open_session(graph), model, made_up_rows(model, _CHECKED_ROWS, odd=0.1))
    if agreement.difference > _MOST_DIFFERENCE or agreement.other_labels > _MOST_OTHER_LABELS:
        raise TabpilotError(
            f"Nothing was written, because ONNX Runtime does not agree with the model: {agreement}. "
            "Export it for MLflow or Docker, which score with tabpilot itself."
        )
    with replacing(Path(path)) as scratch:
        scratch.write_bytes(graph)
    return agreement


def onnx_inputs(model: Any, rows: Any) -> dict[str, np.ndarray]:
    """Rows as the model's ONNX graph takes them, ready for `session.run`."""
    model = open_model(model)
    with _extra("onnx"):
        from tabpilot.export.onnx.pipeline import feed

    return feed(model, rows)


def export_mlflow(model: Any, folder: str | Path, *, trust: bool = False) -> None:
    """Write an MLflow pyfunc model. It carries tabpilot's code, so loading it needs only its requirements.txt."""
    model = open_model(model, trust)
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    with _extra("mlflow"):
        from tabpilot.export.pyfunc import save_pyfunc

    with new_folder(Path(folder)) as scratch:
        model.save(file := scratch.with_name(MODEL_FILE))
        save_pyfunc(model, file, scratch, requirements(file, "pandas", "pyarrow"))


def export_docker(model: Any, folder: str | Path, *, trust: bool = False) -> None:
    """Write a folder from which `docker build` makes an image of the server."""
    model = open_model(model, trust)
    with new_folder(Path(folder)) as scratch:
        shutil.copytree(PACKAGE, scratch / "tabpilot", ignore=shutil.ignore_patterns("__pycache__"))
        model.save(file := scratch / "model" / MODEL_FILE)
        (scratch / "requirements.txt").write_text("\n".join(requirements(file, *_SERVER)) + "\n")
        template = (PACKAGE / "export" / "Dockerfile.template").read_text()
        python, flag = "{}.{}".format(*sys.version_info), ', "--trust"' if holds_code(model) else ""
        (scratch / "Dockerfile").write_text(template.format(python=python, trust=flag))


@contextmanager
def _extra(name: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise TabpilotError(
            f"""This export needs {error.name}. To add it, run pip install ".[{name}]" in tabpilot's folder."""
        ) from error
