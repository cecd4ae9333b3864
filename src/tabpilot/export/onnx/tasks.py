"""Tasks: from a head's output, in double, to the columns of a prediction."""

import numpy as np

from tabpilot.export.onnx.builder import Value, side_by_side
from tabpilot.export.onnx.functions import apply_link, invert_link, locate
from tabpilot.export.onnx.registry import converts
from tabpilot.tasks.classification import Binary, Classification, Multiclass
from tabpilot.tasks.regression import Regression
from tabpilot.tasks.tags import Tags
from tabpilot.tasks.unsupervised import Anomaly, Clustering

TAG_SEPARATOR = ", "


@converts(Binary, Multiclass)
def _classification(task: Classification, output: Value) -> dict[str, Value]:
    if task.sharpness == 1:
        p = output.at_least(0).at_most(1)
    else:
        p = apply_link(task.link, invert_link(task.link, output) * task.sharpness)
    if task.width == 1:
        chosen, p = (p >= task.cutoff).cast(np.int64), side_by_side([1 - p, p])
    else:
        chosen = (p / task.cutoff).op("ArgMax", np.int64, axis=1)
    shares = {f"{task.target}.{label}": p.columns([k]) for k, label in enumerate(task.classes)}
    return {task.target: chosen.pick(task.classes), **shares}


@converts(Regression)
def _regression(task: Regression, output: Value) -> dict[str, Value]:
    def floored(values: Value) -> Value:
        return values if task.floor is None else values.at_least(task.floor)

    value = output * task.scale + task.origin
    value = floored(value.at_most(300).op("Exp") - 1 if task.log else value)
    low, share = locate(value, np.array([[*task.centres, np.inf]]))
    # Two bands can have one centre, and then a value at or below it has no share of the way between them.
    reach = low.pick(task.reaches) + share.unless(share.is_nan(), 0) * low.pick([*np.diff(task.reaches), 0.0])
    return {task.target: value, f"{task.target}.lower": floored(value - reach), f"{task.target}.upper": value + reach}


@converts(Clustering)
def _clustering(task: Clustering, output: Value) -> dict[str, Value]:
    cluster = (output * output + task.offsets).op("ArgMin", np.int64, axis=1)
    others = cluster.equals(np.arange(task.width)).op("Not")
    return {task.target: cluster, "distance": output.unless(others, 0).reduce("Sum")}


@converts(Anomaly)
def _anomaly(task: Anomaly, output: Value) -> dict[str, Value]:
    return {task.target: output}


def gather_tags(tags: Tags, answers: dict[str, Value]) -> dict[str, Value]:
    """A tensor cannot hold lists of different lengths, so a row's tags are one text, as in a CSV file."""
    columns = [f"{tags.target}.{tag}" for tag in tags.names]
    text = answers[columns[0]].full([""], object)
    for tag, column in zip(tags.names, columns, strict=True):
        text = text.unless(answers[column], text.followed_by(TAG_SEPARATOR + tag).unless(text.equals(""), tag))
    return {tags.target: text, **{column: answers[f"{column}.True"] for column in columns}}
