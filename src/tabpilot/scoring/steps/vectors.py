"""Short vectors that kernels keep in registers. LLVM maps them to whatever instructions the processor has.

Each lane is worked out alone and in a fixed order, so unlike a BLAS product, a result never depends on its neighbours.
An index counts elements from the start of a contiguous array, and nothing checks it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, models, register_model

LANES = 32 if binding.get_host_cpu_features().get("avx512f") else 16
"""As many float32 values as two registers hold."""


class Vector(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.count))


def aligned_empty(size: int, dtype: type) -> np.ndarray:
    """An array that starts on a cache line, so that no vector straddles two."""
    room = np.empty(size * np.dtype(dtype).itemsize + 64, np.uint8)
    start = -room.ctypes.data % 64
    return room[start : start + len(room) - 64].view(dtype)


def aligned(values: np.ndarray) -> np.ndarray:
    """A flat float32 copy."""
    copy = aligned_empty(values.size, np.float32)
    copy[:] = values.ravel()
    return copy


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [context.cast(builder, arguments[1], signature.args[1], types.intp)])


def _repeat(builder: Any, value: Any, count: int) -> Any:
    one = builder.insert_element(ir.VectorType(value.type, count)(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), count)(None))


def _call(builder: Any, name: str, result: Any, arguments: Any, **flags: Any) -> Any:
    declared = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(get_or_insert_function(builder.module, declared, name), arguments, **flags)


def _operation(result: Any, arguments: tuple[Any, ...], emit: Callable[..., Any]) -> Any:
    return result(*arguments), lambda context, builder, signature, values: emit(builder, *values)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, count: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = context.get_value_type(signature.return_type).as_pointer()
        return builder.load(builder.bitcast(_address(context, builder, signature, arguments), pointer), align=1)

    return Vector(array.dtype, count.literal_value)(array, index, count), emit


@intrinsic(prefer_literal=True)
def spread(_: Any, array: Any, index: Any, count: Any) -> Any:
    """One element of an array in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _repeat(builder, builder.load(_address(context, builder, signature, arguments)), count.literal_value)

    return Vector(array.dtype, count.literal_value)(array, index, count), emit


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, arguments), arguments[2].type.as_pointer())
        builder.store(arguments[2], address, align=1)

    return types.void(array, index, vector), emit


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    name = f"llvm.fmuladd.v{a.count}f32"
    return _operation(a, (a, b, c), lambda builder, *values: _call(builder, name, values[0].type, values))


@intrinsic
def subtract(_: Any, a: Any, b: Any) -> Any:
    return _operation(a, (a, b), lambda builder, a, b: builder.fsub(a, b))


@intrinsic
def at_least(_: Any, a: Any, floor: Any) -> Any:
    """NaN stays."""
    return _operation(a, (a, floor), lambda builder, a, b: builder.select(builder.fcmp_ordered(">", b, a), b, a))


@intrinsic
def total(_: Any, vector: Any) -> Any:
    def emit(builder: Any, values: Any) -> Any:
        name, zero = f"llvm.vector.reduce.fadd.v{vector.count}f32", ir.FloatType()(0)
        return _call(builder, name, zero.type, [zero, values], fastmath=("reassoc",))

    return _operation(types.float32, (vector,), emit)


@intrinsic
def count_at_most(_: Any, a: Any, b: Any) -> Any:
    """In how many lanes `a <= b`."""

    def emit(builder: Any, left: Any, right: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<=", left, right), ir.IntType(a.count))
        return builder.ctpop(builder.zext(bits, ir.IntType(64)))

    return _operation(types.int64, (a, b), emit)


@intrinsic
def move(_: Any, now: Any, lane: Any, mask: Any, cut: Any, old: Any, new: Any) -> Any:
    """For bytes: `new` where `now == old` and `lane & mask > cut`, and elsewhere `now`."""

    def emit(builder: Any, now: Any, lane: Any, mask: Any, cut: Any, old: Any, new: Any) -> Any:
        here, right = builder.icmp_unsigned("==", now, old), builder.icmp_unsigned(">", builder.and_(lane, mask), cut)
        return builder.select(builder.and_(here, right), new, now)

    return _operation(now, (now, lane, mask, cut, old, new), emit)
