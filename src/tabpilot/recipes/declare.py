"""The decorator that marks a function as a recipe."""

from collections.abc import Callable
from typing import Any, Literal, get_args

from tabpilot.errors import unknown

Kind = Literal["transformer", "model", "scorer", "data"]
TRAITS = ("name", "tasks", "takes", "inputs", "columns", "reads_target", "choices", "greater_is_better")


def recipe[F](kind: Kind, **traits: Any) -> Callable[[F], F]:
    """Mark a function, or a scikit-learn object, as a recipe. `traits` are what a class gives as attributes.

    >>> @recipe("scorer", greater_is_better=False)
    ... def worst_error(actual, predicted):
    ...     return abs(actual - predicted).max()
    """
    if kind not in get_args(Kind):
        raise unknown("kind of recipe", kind, get_args(Kind))
    for name in traits.keys() - TRAITS:
        raise unknown("trait of a recipe", name, TRAITS)

    def mark(thing: F) -> F:
        thing._recipe = {"kind": kind, **traits}  # type: ignore[attr-defined]
        return thing

    return mark
