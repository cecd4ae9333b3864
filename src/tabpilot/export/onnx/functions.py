"""Functions that several converters need and ONNX lacks."""

import numpy as np

from tabpilot.data.schema import LARGEST
from tabpilot.export.onnx.builder import Value
from tabpilot.tasks.base import Link


def finite(x: Value) -> Value:
    return x.unless(x.op("Abs") > LARGEST, np.nan)


def segment(x: Value, knots: np.ndarray) -> Value:
    """For each input, the place in `knots.ravel()` of the last of its own row of knots that is not above it.

    This is a binary search. It gives a row's first knot for a lower or missing value, and never its last.
    """
    low, span = x.full(np.arange(len(knots)) * knots.shape[1], np.int64), knots.shape[1] - 1
    while span > 1:
        middle = low + span // 2
        low = low.unless(x >= middle.pick(knots.ravel(), x.dtype), middle)
        span -= span // 2
    return low


def locate(x: Value, knots: np.ndarray) -> tuple[Value, Value]:
    """Each input's segment, and how far along it the input lies, from 0 to 1."""
    low = segment(x, knots)
    start, end = low.pick(knots.ravel(), x.dtype), (low + 1).pick(knots.ravel(), x.dtype)
    return low, ((x - start) / (end - start)).at_least(0).at_most(1)


def apply_link(link: Link, margin: Value) -> Value:
    if link == "identity":
        return margin
    if link == "exp":
        return margin.at_most(30).op("Exp")
    if link == "sigmoid":  # ONNX Runtime's own Sigmoid is too coarse for small probabilities.
        return 1 / (margin.op("Neg").at_most(60).op("Exp") + 1)
    odds = (margin - margin.reduce("Max")).at_least(-60).op("Exp")
    return odds / odds.reduce("Sum")


def invert_link(link: Link, p: Value) -> Value:
    if link == "identity":
        return p
    logs = p.at_least(1e-12).op("Log")
    return logs - (1 - p).at_least(1e-7).op("Log") if link == "sigmoid" else logs
