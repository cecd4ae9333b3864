"""The converter for each kind of column, step and task."""

from collections.abc import Callable
from typing import Any

from tabpilot.export.onnx.builder import Value

CONVERTERS: dict[type, Callable[[Any, Value], Any]] = {}
"""By exact type: a subclass may score differently, so it is refused until it has a converter of its own."""


def converts[F: Callable[..., Any]](*kinds: type) -> Callable[[F], F]:
    def register(converter: F) -> F:
        CONVERTERS.update(dict.fromkeys(kinds, converter))
        return converter

    return register


def convert(part: Any, x: Value) -> Any:
    """Add what `part` does to `x` to the graph."""
    return CONVERTERS[type(part)](part, x)
