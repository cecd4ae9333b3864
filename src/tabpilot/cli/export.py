"""tabpilot export."""

import sys
from pathlib import Path
from typing import Any

import tabpilot as tp
from tabpilot.cli.flags import add_model
from tabpilot.cli.parsing import add_command


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "export", export)
    add_model(parser)
    form = parser.add_mutually_exclusive_group(required=True)
    form.add_argument("--onnx", metavar="FILE", type=Path, help="the whole pipeline, for other languages")
    form.add_argument("--mlflow", metavar="FOLDER", type=Path, help="an MLflow pyfunc model")
    form.add_argument("--docker", metavar="FOLDER", type=Path, help="a build folder for an image of the server")


def export(model: str, onnx: Path | None, mlflow: Path | None, docker: Path | None, trust: bool) -> None:
    """Write a model for ONNX Runtime, MLflow or Docker."""
    if onnx:
        agreement = tp.export_onnx(model, onnx, trust=trust)
        print(f"Wrote {onnx}, and checked it in ONNX Runtime: {agreement}.", file=sys.stderr)
    elif mlflow:
        tp.export_mlflow(model, mlflow, trust=trust)
        print(f"Wrote {mlflow}. Load it with mlflow.pyfunc.load_model.", file=sys.stderr)
    elif docker:
        tp.export_docker(model, docker, trust=trust)
        print(f"Wrote {docker}. Run docker build on it.", file=sys.stderr)
