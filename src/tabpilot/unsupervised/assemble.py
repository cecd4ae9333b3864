"""From what was learnt to a model like any other."""

import hashlib
from datetime import UTC, datetime

import numpy as np

from tabpilot import __version__
from tabpilot.data.schema import Schema
from tabpilot.experiment.dataset import Dataset
from tabpilot.scoring.model import Head, Model
from tabpilot.scoring.sketches import KEEPS, Outcomes, Sketch, Sketches
from tabpilot.unsupervised.contract import Learnt


def build_model(data: Dataset, learnt: Learnt) -> tuple[Model, dict[str, np.ndarray]]:
    """The model, which asks only for the columns that it reads, and its answers for the training rows."""
    task, graph = learnt.task, learnt.graph
    schema = Schema(tuple(column for column in data.schema.columns if not graph.needs.isdisjoint(column.features)))
    p = task.finish(graph.bind(data.schema.features)(data.block, None))
    predictions = tuple(Sketch.of(name, values) for name, values in zip(task.finished, p.T, strict=True))
    outcomes = Outcomes(predictions, tuple(p.std(axis=0).tolist()), losses=Sketch.of(task.target, np.empty(0)))
    keeps = [learnt.keeps, "the range of each number", KEEPS]
    if categories := [column.name for column in schema.columns if column.kind == "category"]:
        keeps.insert(0, f"the levels of {', '.join(categories)} and how common each is")
    about = {
        "id": hashlib.sha256(repr(schema).encode() + p.tobytes()).hexdigest()[:12],
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "tabpilot": __version__,
        "keeps": keeps,
        "inputs": [column.name for column in data.schema.columns],
    }
    sketches = Sketches.of(schema, data.block, data.schema.features, [outcomes])
    return Model(
        schema, graph, (Head(task, learnt.score, p.mean(axis=0)),), about=about, sketches=sketches
    ), task.answer(p)
