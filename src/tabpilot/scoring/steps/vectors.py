"""Short vectors that kernels keep in registers. LLVM maps them to whatever instructions the processor has.

Each lane is worked out alone and in a fixed order, so unlike a BLAS product, a result never depends on its neighbours.
An index counts elements from the start of a contiguous array, and nothing checks it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, extending, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import models, register_model

intrinsic: Any = extending.intrinsic  # Its declared type does not know that callers leave the first argument out.
_TARGET = vars(config)["CPU_FEATURES"]
_AVX512 = "+avx512f" in (get_host_cpu_features() if _TARGET is None else _TARGET)
LANES = 32 if _AVX512 else 16
"""As many float32 values as two registers hold."""
PICKS, PAGE = 16, 32
_WORD = ir.IntType(32)
_PLACES, _PICKED = ir.VectorType(_WORD, PICKS), ir.VectorType(ir.FloatType(), PICKS)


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


def aligned(values: np.ndarray, dtype: type = np.float32) -> np.ndarray:
    """A flat copy."""
    copy = aligned_empty(values.size, dtype)
    copy[:] = values.ravel()
    return copy


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [context.cast(builder, arguments[1], signature.args[1], types.intp)])


def _repeat(builder: Any, value: Any, count: int) -> Any:
    one = builder.insert_element(ir.VectorType(value.type, count)(None), value, _WORD(0))
    return builder.shuffle_vector(one, one, ir.VectorType(_WORD, count)(None))


def _call(builder: Any, name: str, result: Any, arguments: Any, **flags: Any) -> Any:
    declared = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, declared, name), arguments, **flags)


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
    name = f"llvm.fmuladd.v{a.count}f{a.dtype.bitwidth}"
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
        name, zero = f"llvm.vector.reduce.fadd.v{vector.count}f{vector.dtype.bitwidth}", values.type.element(0)
        return _call(builder, name, zero.type, [zero, values], fastmath=("reassoc",))

    return _operation(vector.dtype, (vector,), emit)


@intrinsic
def count_at_most(_: Any, a: Any, b: Any) -> Any:
    """In how many lanes `a <= b`."""

    def emit(builder: Any, left: Any, right: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<=", left, right), ir.IntType(a.count))
        return builder.ctpop(builder.zext(bits, ir.IntType(64)))

    return _operation(types.int64, (a, b), emit)


@intrinsic
def move(_: Any, now: Any, lane: Any, mask: Any, cut: Any, old: Any, new: Any) -> Any:
    """For bytes: `new` where `now == old` and `lane & mask >= cut`, and elsewhere `now`."""

    def emit(builder: Any, now: Any, lane: Any, mask: Any, cut: Any, old: Any, new: Any) -> Any:
        # One comparison is quicker than two: the shortfall and the difference are both 0 just where a row moves.
        shortfall = _call(builder, f"llvm.usub.sat.v{now.type.count}i8", now.type, [cut, builder.and_(lane, mask)])
        moves = builder.icmp_unsigned("==", builder.or_(shortfall, builder.xor(now, old)), now.type(None))
        return builder.select(moves, new, now)

    return _operation(now, (now, lane, mask, cut, old, new), emit)


@intrinsic
def add_picked(_: Any, table: Any, first: Any, last: Any, places: Any, sums: Any) -> Any:
    """`sums + table[first + places]`, for `PICKS` places from 0 to `last`. The table must run on for a `PAGE` more."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start, places = _address(context, builder, signature, arguments), builder.zext(arguments[3], _PLACES)
        picked = _permute(builder, start, arguments[2], places) if _AVX512 else _gather(builder, start, places)
        return builder.fadd(arguments[4], builder.fpext(picked, arguments[4].type))

    return sums(table, first, types.int64, places, sums), emit


def _gather(builder: Any, start: Any, places: Any) -> Any:
    picked = _PICKED(None)
    for lane in map(_WORD, range(PICKS)):
        value = builder.load(builder.gep(start, [builder.extract_element(places, lane)]))
        picked = builder.insert_element(picked, value, lane)
    return picked


def _permute(builder: Any, start: Any, last: Any, places: Any) -> Any:
    """AVX-512 picks from a page in two registers with one instruction. Each page overrides those before it."""

    def from_page(offset: Any) -> Any:
        page = builder.bitcast(builder.gep(start, [offset]), _PICKED.as_pointer())
        low, high = (builder.load(builder.gep(page, [_WORD(half)]), align=1) for half in range(2))
        return _call(builder, "llvm.x86.avx512.vpermi2var.ps.512", _PICKED, [low, places, high])

    picked = cgutils.alloca_once_value(builder, from_page(_WORD(0)))
    end = builder.add(builder.trunc(last, _WORD), _WORD(1))
    with cgutils.for_range_slice(builder, _WORD(PAGE), end, _WORD(PAGE), _WORD) as (offset, _):
        later = builder.icmp_signed(">=", places, _repeat(builder, offset, PICKS))
        builder.store(builder.select(later, from_page(offset), builder.load(picked)), picked)
    return builder.load(picked)
