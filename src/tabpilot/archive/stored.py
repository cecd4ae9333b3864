"""The records that a file may hold, and the checks that each must pass when it is read."""

import dataclasses
from types import UnionType
from typing import Any, ClassVar, Literal, Union, get_args, get_origin

import numpy as np

TYPES: dict[str, type["Stored"]] = {}


class Stored:
    """Base of the frozen dataclasses that an archive may hold. Sequences come back as tuples."""

    runs_code: ClassVar[bool] = False
    """Whether using it runs code from the file. Such a record has a `name`, and is read only with `trust`."""

    def __init_subclass__(cls) -> None:
        TYPES[cls.__name__] = cls

    def __getstate__(self) -> dict[str, Any]:
        """The fields, without anything cached from them."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}  # type: ignore[arg-type]

    def check(self) -> None:
        """`require` whatever makes the record safe to use: kernels do not check their bounds.

        It runs at load, once the fields have their declared types and the records inside have passed their own checks.
        """


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)


def require_array(array: np.ndarray, name: str, dtype: type, *shape: int | None) -> None:
    """`dtype` may be a family, such as `np.floating`. None in `shape` stands for any length."""
    require(np.issubdtype(array.dtype, dtype), f"{name} holds {array.dtype}, not {dtype.__name__}")
    fits = array.ndim == len(shape) and all(n in (None, length) for n, length in zip(shape, array.shape, strict=True))
    require(fits, f"{name} has the shape {array.shape}, not {shape}")


def require_indices(array: np.ndarray, name: str, count: int, least: int = 0) -> None:
    """A list of whole numbers from `least` up to, but not including, `count`."""
    require_array(array, name, np.integer, None)
    require(not len(array) or (least <= array.min() and array.max() < count), f"an index in {name} is out of range")


def build_checked(kind: type[Stored], fields: dict[str, Any]) -> Stored:
    try:
        for field in dataclasses.fields(kind):  # type: ignore[arg-type]
            require(field.name not in fields or _fits(fields[field.name], field.type), f"{field.name} has a wrong type")
        record = kind(**fields)
        record.check()
    except Exception as error:
        raise ValueError(f"in a {kind.__name__}, {error}") from error
    return record


def holds_code(value: object) -> bool:
    if isinstance(value, Stored):
        return value.runs_code or any(map(holds_code, value.__getstate__().values()))
    return isinstance(value, list | tuple) and any(map(holds_code, value))


def _fits(value: Any, declared: Any) -> bool:
    if declared is Any or isinstance(declared, str):
        return True
    origin, parts = get_origin(declared), get_args(declared)
    if origin is None:
        return isinstance(value, int | float if declared is float else declared)
    if origin is Literal:
        return isinstance(value, str | int) and value in parts
    if origin in (Union, UnionType):
        return any(_fits(value, part) for part in parts)
    if origin is dict:
        return isinstance(value, dict) and all(_fits(item, parts[1]) for item in value.values())
    if not isinstance(value, tuple):
        return False
    if origin is tuple and parts[-1] is not ...:
        return len(value) == len(parts) and all(map(_fits, value, parts))
    return set(map(type, value)) <= {parts[0]} or all(_fits(item, parts[0]) for item in value)
