"""Building an ONNX graph by writing arithmetic on its values."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tabpilot import __version__
from tabpilot.data.names import unused_name

ML = "ai.onnx.ml"
_OPSETS, _IR_VERSION = {"": 21, ML: 5}, 10


class Builder:
    """Collects nodes and constants, under names that are not among the `reserved` ones of inputs and outputs."""

    def __init__(self, reserved: Collection[str]) -> None:
        self.graph = onnx.GraphProto(name="tabpilot")
        self._reserved = set(reserved)
        self._constants: dict[tuple[Any, ...], str] = {}

    def input(self, name: str, dtype: Any, meaning: str) -> "Value":
        """One value for each row, which comes back as a block of one column."""
        self.graph.input.append(helper.make_tensor_value_info(name, _element(dtype), ["rows"], meaning))
        return Value(self, name, np.dtype(dtype)).reshape(-1, 1)

    def output(self, name: str, column: "Value") -> None:
        self.graph.node.append(helper.make_node("Identity", [column.reshape(-1).name], [name]))
        self.graph.output.append(helper.make_tensor_value_info(name, _element(column.dtype), ["rows"]))

    def constant(self, values: Any, dtype: Any = None) -> "Value":
        """Equal constants are stored once."""
        if isinstance(values, Value):
            return values
        array = np.asarray(values, dtype)
        array = array.astype(object) if array.dtype.kind == "U" else array
        key = (array.dtype, array.shape, tuple(array.flat) if array.dtype == object else array.tobytes())
        if key not in self._constants:
            self._constants[key] = self.new_name()
            self.graph.initializer.append(numpy_helper.from_array(array, self._constants[key]))
        return Value(self, self._constants[key], array.dtype)

    def node(self, operator: str, inputs: Sequence["Value"], dtype: Any, domain: str = "", **settings: Any) -> "Value":
        node = helper.make_node(operator, [value.name for value in inputs], [self.new_name()], domain=domain)
        node.attribute.extend(_attribute(name, setting) for name, setting in settings.items())
        self.graph.node.append(node)
        return Value(self, node.output[0], np.dtype(dtype))

    def model(self) -> onnx.ModelProto:
        return helper.make_model(
            self.graph,
            opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
            ir_version=_IR_VERSION,
            producer_name="tabpilot",
            producer_version=__version__,
        )

    def new_name(self, ending: str = "") -> str:
        return unused_name(f"_{len(self.graph.node)}_{len(self._constants)}{ending}", self._reserved, "_")


def _operator(name: str, dtype: Any = None, flipped: bool = False) -> Callable[["Value", Any], "Value"]:
    def apply(value: "Value", other: Any) -> "Value":
        operands = [value, value.builder.constant(other, value.dtype)]
        return value.builder.node(name, operands[::-1] if flipped else operands, dtype or value.dtype)

    return apply


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor in the graph, usually a block of (rows, features).

    Unlike in NumPy no type is promoted: a constant takes the value's type, and `cast` marks every other rounding.
    """

    builder: Builder
    name: str
    dtype: np.dtype

    __add__, __sub__, __mul__, __truediv__ = map(_operator, ("Add", "Sub", "Mul", "Div"))
    __gt__, __ge__, equals = (_operator(name, bool) for name in ("Greater", "GreaterOrEqual", "Equal"))
    __matmul__, at_least, at_most, followed_by = map(_operator, ("MatMul", "Max", "Min", "StringConcat"))
    __rsub__, __rtruediv__ = _operator("Sub", flipped=True), _operator("Div", flipped=True)

    def op(self, operator: str, dtype: Any = None, **settings: Any) -> "Value":
        return self.builder.node(operator, [self], dtype or self.dtype, **settings)

    def cast(self, dtype: Any) -> "Value":
        return self if self.dtype == dtype else self.op("Cast", dtype, to=_element(dtype))

    def is_nan(self) -> "Value":
        return self.op("IsNaN", bool)

    def unless(self, condition: "Value", other: Any) -> "Value":
        """This value, with `other` where the condition holds."""
        return self.builder.node("Where", [condition, self.builder.constant(other, self.dtype), self], self.dtype)

    def reshape(self, *shape: int) -> "Value":
        return self._with_integers("Reshape", shape)

    def columns(self, places: Any) -> "Value":
        return self._with_integers("Gather", places, axis=1)

    def split(self, parts: int) -> list["Value"]:
        """Blocks of equal width that, side by side, are this one."""
        first = self.op("Split", axis=1, num_outputs=parts)
        names = self.builder.graph.node[-1].output
        names.extend(self.builder.new_name(f".{part}") for part in range(1, parts))
        return [replace(first, name=name) for name in names]

    def reduce(self, how: str) -> "Value":
        """The Sum, Min or Max of each row, as one column."""
        return self._with_integers(f"Reduce{how}", [1])

    def pick(self, table: Any, dtype: Any = None) -> "Value":
        """`table[self]`, for a constant table."""
        table = self.builder.constant(table, dtype)
        return self.builder.node("Gather", [table, self], table.dtype)

    def translate(self, keys: np.ndarray, values: np.ndarray, default: float) -> "Value":
        """The value of the key that each element equals. NaN can be a key."""
        tensors = {"keys_tensor": keys, "values_tensor": values, "default_tensor": np.array([default], values.dtype)}
        return self.op("LabelEncoder", values.dtype, domain=ML, **tensors)

    def full(self, row: Any, dtype: Any) -> "Value":
        """The same `row` once for each of this block's rows."""
        rows = self.op("Shape", np.int64, end=1).op("ConstantOfShape", np.int64, value=np.zeros(1, np.int64))
        return rows.pick([row], dtype)

    def _with_integers(self, operator: str, integers: Any, **settings: Any) -> "Value":
        return self.builder.node(operator, [self, self.builder.constant(integers, np.int64)], self.dtype, **settings)


def side_by_side(blocks: Sequence[Value]) -> Value:
    return blocks[0] if len(blocks) == 1 else blocks[0].builder.node("Concat", blocks, blocks[0].dtype, axis=1)


def _element(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _attribute(name: str, setting: Any) -> onnx.AttributeProto:
    if isinstance(setting, list):  # The helper would test the type of each of a forest's million numbers.
        return onnx.AttributeProto(name=name, type=onnx.AttributeProto.INTS, ints=setting)
    return helper.make_attribute(name, numpy_helper.from_array(setting) if isinstance(setting, np.ndarray) else setting)
