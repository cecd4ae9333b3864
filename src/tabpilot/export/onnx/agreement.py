"""Running an exported graph in ONNX Runtime, and comparing its answers with the model's."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tabpilot.errors import counted
from tabpilot.export.onnx.pipeline import feed
from tabpilot.export.onnx.tasks import TAG_SEPARATOR
from tabpilot.findings import collecting
from tabpilot.scoring.model import Model

_BATCH = 4096
_NEAR_ZERO = 0.1


@dataclass(frozen=True)
class Agreement:
    """`difference` is the largest relative one, which is in `column`. `other_labels` counts labels that differ.

    float32 cannot hold a value near zero to a relative bound if it is a difference, as 1 - p or a lower limit is.
    So no value counts as less than a tenth of its column's mean size.
    """

    rows: int
    difference: float
    column: str
    other_labels: int

    @classmethod
    def of(cls, expected: pl.DataFrame, answers: dict[str, np.ndarray]) -> "Agreement":
        differences, other_labels = {"": 0.0}, 0
        for series in expected.with_columns(pl.col(pl.List(pl.String)).list.join(TAG_SEPARATOR)):
            ours, theirs = series.to_numpy(), answers[series.name]
            if series.dtype.is_float():
                sizes = np.maximum(np.abs(ours), max(_NEAR_ZERO * np.abs(ours).mean(), 1e-300))
                differences[series.name] = float(np.nan_to_num(np.abs(theirs - ours) / sizes, nan=np.inf).max())
            else:
                other_labels += int((ours != theirs).sum())
        column = max(differences, key=differences.__getitem__)
        return cls(len(expected), differences[column], column, other_labels)

    def __str__(self) -> str:
        where = f" (in {self.column!r})" if self.column else ""
        return (
            f"on {self.rows:,} rows, the largest relative difference is {self.difference:.1e}{where} and "
            f"{counted(self.other_labels, 'label differs', 'labels differ')}"
        )


def open_session(graph: bytes | Path) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    return onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])


def run_session(session: Any, model: Model, rows: pl.DataFrame) -> dict[str, np.ndarray]:
    columns, batches = feed(model, rows), []
    for start in range(0, len(rows), _BATCH):
        batches.append(session.run(None, {name: column[start : start + _BATCH] for name, column in columns.items()}))
    parts = zip(session.get_outputs(), *batches, strict=True)
    return {port.name: np.concatenate(arrays) for port, *arrays in parts}


def compare(session: Any, model: Model, rows: pl.DataFrame) -> Agreement:
    with collecting():
        return Agreement.of(model.predict(rows), run_session(session, model, rows))
