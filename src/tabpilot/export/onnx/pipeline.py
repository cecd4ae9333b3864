"""A whole model as one ONNX graph, and rows as that graph's inputs."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import onnx

from tabpilot.data.names import match_columns, unused_name
from tabpilot.data.sources import load_table
from tabpilot.errors import TabpilotError
from tabpilot.export.onnx import dense, features, forest  # noqa: F401  (They register their converters.)
from tabpilot.export.onnx.builder import Builder, Value, side_by_side
from tabpilot.export.onnx.columns import CONTRACTS
from tabpilot.export.onnx.registry import CONVERTERS, convert
from tabpilot.export.onnx.tasks import gather_tags
from tabpilot.scoring.model import Model
from tabpilot.scoring.steps import Custom, Step

Places = dict[str, tuple[Value, int]]
"""The block that holds each feature, and its column there."""


def build(model: Model) -> onnx.ModelProto:
    outputs = _output_names(model)
    names = _input_names(model, outputs)
    builder = Builder([*names, *outputs])
    places: Places = {}
    for name, column in zip(names, model.schema.columns, strict=True):
        contract = CONTRACTS[column.kind]
        block = convert(column, builder.input(name, contract.dtype, contract.describe(column))).cast(np.float32)
        places |= {feature: (block, i) for i, feature in enumerate(column.features)}
    for node in model.graph.nodes:
        block = convert(node.step, _collect(places, node.inputs)).cast(np.float32)
        places |= {feature: (block, i) for i, feature in enumerate(node.outputs)}
    answers, start = dict[str, Value](), 0
    for head in model.heads:
        output = _collect(places, model.graph.outputs[start : start + head.task.width])
        answers |= convert(head.task, output.cast(np.float64))
        start += head.task.width
    answers = gather_tags(model.tags, answers) if model.tags else answers
    for name in outputs:
        builder.output(name, answers[name])
    exported = builder.model()
    onnx.helper.set_model_props(exported, {"tabpilot_model": model.id})
    return exported


def feed(model: Model, rows: Any) -> dict[str, np.ndarray]:
    """Rows in the form that the graph's inputs take."""
    table = match_columns(load_table(rows), model.columns)
    model.schema.require(table.columns)
    columns = zip(_input_names(model, _output_names(model)), model.schema.columns, strict=True)
    return {name: CONTRACTS[column.kind].feed(column.parse(table[column.name])) for name, column in columns}


def _output_names(model: Model) -> list[str]:
    return model.tabulate([head.task.finish(np.zeros((1, head.task.width))) for head in model.heads]).columns


def _input_names(model: Model, outputs: Sequence[str]) -> list[str]:
    """The columns' own names, except where ONNX forbids one: an output's name, or the empty one."""
    taken = ["", *outputs]
    return [unused_name(name, [*taken, *model.columns], "input.") if name in taken else name for name in model.columns]


def refuse_unexportable(model: Model) -> None:
    """Name every part that has no converter, since a graph without it would give other answers."""
    if type(model) is not Model:
        obstacles = [f"it is a {type(model).__name__.lower()}, which needs more than a row to answer"]
    elif not model.columns:
        obstacles = ["it is a constant and reads no column, so a graph would have no input"]
    else:
        obstacles = list(dict.fromkeys(_obstacles(model)))
    if obstacles:
        raise TabpilotError(
            f"This model cannot be exported to ONNX: {'; '.join(obstacles)}. Export it for MLflow or Docker, which "
            "take any model, or train one without those parts (see the settings models and transformers)."
        )


def _obstacles(model: Model) -> Iterator[str]:
    for node in model.graph.nodes:
        for step in _steps_within(node.step):
            if isinstance(step, Custom):
                yield f"the custom recipe {step.code.name!r} is Python code"
            elif type(step) not in CONVERTERS:
                reads = [repr(name) for name in node.needs if name in model.columns][:3]
                yield f"the step {type(step).__name__}{' on ' if reads else ''}{', '.join(reads)} has no ONNX form"
    for part in (*model.schema.columns, *(head.task for head in model.heads)):
        if type(part) not in CONVERTERS:
            yield f"{type(part).__name__} has no ONNX form"


def _steps_within(step: Step) -> Iterator[Step]:
    yield step
    for inner in getattr(step, "steps", ()):
        yield from _steps_within(inner)


def _collect(places: Places, names: Sequence[str]) -> Value:
    """A block of the named features. One that nothing writes is one that the step does not read."""
    anything = next(iter(places.values()))
    wanted = [places.get(name, anything) for name in names] or [anything]
    by_block: dict[Value, list[int]] = {}
    for position, (block, _) in enumerate(wanted):
        by_block.setdefault(block, []).append(position)
    joined = side_by_side([block.columns([wanted[at][1] for at in positions]) for block, positions in by_block.items()])
    order = np.argsort(np.concatenate([*by_block.values()]))
    return joined if (np.diff(order) == 1).all() else joined.columns(order)
