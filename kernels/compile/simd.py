"""Vectors as wide as the processor's registers, for use inside kernels.

LLVM neither vectorises a float maximum nor keeps a tile of sums in registers by itself, so the
hot loops say so explicitly. A vector has LANES lanes, of float32 or float64 as the array it came
from, and supports `+ - * /` and comparisons with vectors or scalars. Arrays must be C-contiguous
and are addressed by flat offset, whatever their shape. Nothing checks bounds.

A panel is a vector of PANEL lanes, which takes several registers: the same operations on it are
independent instructions, which hide each other's latency.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from .simd_series import exp as exp
from .simd_series import exp2 as exp2
from .simd_series import exp2_term as exp2_term
from .simd_series import log as log
from .simd_types import (
    INT32,
    LANES,
    REGISTERS,
    VectorType,
    address_of,
    call,
    emit_fma,
    emit_maximum,
    emit_minimum,
    lanewise,
    splat,
    vector_intrinsic,
)

PANEL = LANES * REGISTERS // 8
Vector = Any  # for annotations: vectors exist in compiled code only

_CACHE_LINE = 64
_EXACT = cgutils.false_bit  # asks LLVM to count the zeros of 0 as well
_SINGLES = VectorType(types.float32)


def padded(count: int, multiple: int = LANES) -> int:
    """Rounds `count` up to a whole number of vectors."""
    return -(-count // multiple) * multiple


def aligned(shape: int | tuple[int, ...], fill: float = 0.0, dtype: Any = np.float32) -> np.ndarray:
    """Makes a filled array that starts on a cache line, so that no vector straddles two."""
    n_bytes = (shape if isinstance(shape, int) else math.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.empty(n_bytes + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    array = memory[start : start + n_bytes].view(dtype).reshape(shape)
    array.fill(fill)
    return array


def _load(array: Any, offset: Any, lanes: int) -> Any:
    kind = VectorType(array.dtype, lanes)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = address_of(context, builder, signature, values)
        return builder.load(builder.bitcast(address, kind.llvm.as_pointer()), align=4)

    return kind(array, offset), generate


@vector_intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """Loads the LANES values from `offset` on."""
    return _load(array, offset, LANES)


@vector_intrinsic
def load_panel(_: Any, array: Any, offset: Any) -> Any:
    """Loads the PANEL values from `offset` on."""
    return _load(array, offset, PANEL)


def _first_lanes(builder: Any, count: Any) -> Any:
    limit = splat(builder, builder.trunc(count, INT32), LANES)
    return builder.icmp_signed("<", limit.type(list(range(LANES))), limit)


def _masked(builder: Any, verb: str, kind: VectorType, result: Any, *arguments: Any) -> Any:
    declared = ir.FunctionType(result, [argument.type for argument in arguments])
    name = f"llvm.masked.{verb}.v{LANES}{kind.llvm.element.intrinsic_name}.p0"
    return builder.call(cgutils.get_or_insert_function(builder.module, declared, name), arguments)


@vector_intrinsic
def load_first(_: Any, array: Any, offset: Any, count: Any) -> Any:
    """Loads `count` values and fills the other lanes with zeros, without reading their memory."""
    kind = VectorType(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = address_of(context, builder, signature, values)
        wanted = _first_lanes(builder, values[2])
        return _masked(builder, "load", kind, kind.llvm, address, INT32(4), wanted, kind.llvm(None))

    return kind(array, offset, types.int64), generate


@vector_intrinsic
def store_first(_: Any, array: Any, offset: Any, count: Any, vector: Any) -> Any:
    """Writes a vector's first `count` lanes, or all if it has fewer."""
    kind = VectorType(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = address_of(context, builder, signature, values)
        wanted = _first_lanes(builder, values[2])
        _masked(builder, "store", kind, ir.VoidType(), values[3], address, INT32(4), wanted)

    return types.none(array, offset, types.int64, kind), generate


@vector_intrinsic
def load_scalar(_: Any, array: Any, offset: Any) -> Any:
    """Loads the one value at `offset`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(address_of(context, builder, signature, values))

    return array.dtype(array, offset), generate


@vector_intrinsic
def load_broadcast(_: Any, array: Any, offset: Any) -> Any:
    """Loads the one value at `offset` into every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return splat(builder, builder.load(address_of(context, builder, signature, values)), LANES)

    return VectorType(array.dtype)(array, offset), generate


@vector_intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Writes a vector of the array's own precision from `offset` on."""
    kind = VectorType(array.dtype, vector.lanes)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = address_of(context, builder, signature, values)
        builder.store(values[2], builder.bitcast(address, kind.llvm.as_pointer()), align=4)

    return types.none(array, offset, kind), generate


@vector_intrinsic
def add_to(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Adds a vector of any length to the values from `offset` on."""
    kind = VectorType(array.dtype, vector.lanes)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = address_of(context, builder, signature, values)
        address = builder.bitcast(address, kind.llvm.as_pointer())
        builder.store(builder.fadd(builder.load(address, align=4), values[2]), address, align=4)

    return types.none(array, offset, kind), generate


@vector_intrinsic
def floats_at(_: Any, address: Any) -> Any:
    """Turns an address into a pointer to float32, which loads take in place of an array."""
    pointer = types.CPointer(types.float32)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(pointer))

    return pointer(types.intp), generate


@vector_intrinsic
def no_unrolling(_: Any) -> Any:
    """Stops LLVM from unrolling the calling function's loops, which panels unroll enough."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.function.attributes.add("optsize")

    return types.none(), generate


@vector_intrinsic
def broadcast(_: Any, scalar: Any) -> Any:
    """Puts a number in every lane, as float32."""
    return lanewise(lambda builder, vector: vector, scalar)


@vector_intrinsic
def zero_panel(_: Any) -> Any:
    kind = VectorType(types.float32, PANEL)
    return lanewise(lambda builder: kind.llvm(None), result=kind)


@vector_intrinsic
def zero_words(_: Any) -> Any:
    """Returns a panel of int64 zeros, whose bits `|` and `select` can set."""
    kind = VectorType(types.int64, PANEL)
    return lanewise(lambda builder: kind.llvm(None), result=kind)


@vector_intrinsic
def lane_numbers(_: Any) -> Any:
    """Returns 0, 1, 2 and so on, as float32."""
    return lanewise(lambda builder: _SINGLES.llvm([float(lane) for lane in range(LANES)]))


@vector_intrinsic
def widen(_: Any, vector: Any) -> Any:
    """Converts float32 lanes to float64."""
    doubles = VectorType(types.float64, vector.lanes)
    return lanewise(lambda builder, a: builder.fpext(a, doubles.llvm), vector, result=doubles)


@vector_intrinsic
def narrow(_: Any, vector: Any) -> Any:
    """Converts float64 lanes to float32."""
    singles = VectorType(types.float32, vector.lanes)
    return lanewise(lambda builder, a: builder.fptrunc(a, singles.llvm), vector, result=singles)


@vector_intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Computes a * b + c, in one instruction where there is one."""
    return lanewise(emit_fma, a, b, c)


@vector_intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    """Takes the larger in each lane, or `b` where either is NaN."""
    return lanewise(emit_maximum, a, b)


@vector_intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    """Takes the smaller in each lane, or `b` where either is NaN."""
    return lanewise(emit_minimum, a, b)


@vector_intrinsic
def sqrt(_: Any, vector: Any) -> Any:
    return lanewise(lambda builder, a: call(builder, "sqrt", a), vector)


@vector_intrinsic
def select(_: Any, mask: Any, a: Any, b: Any) -> Any:
    """Takes `a` in the lanes where a comparison held, and `b` in the others."""
    return lanewise(ir.IRBuilder.select, mask, a, b)


@vector_intrinsic
def bits(_: Any, mask: Any) -> Any:
    """Turns a comparison into an integer, whose bit i is set if it held in lane i."""

    def emit(builder: Any, lanes: Any) -> Any:
        return builder.zext(builder.bitcast(lanes, ir.IntType(mask.lanes)), ir.IntType(64))

    return lanewise(emit, mask, result=types.int64)


@vector_intrinsic
def lowest_bit(_: Any, number: Any) -> Any:
    """Returns the position of an integer's lowest set bit."""
    return types.int64(types.int64), lambda _, builder, __, values: builder.cttz(*values, _EXACT)


@vector_intrinsic
def leading_zeros(_: Any, number: Any) -> Any:
    """Counts the zeros before the highest set bit of a uint64."""
    return types.int64(types.uint64), lambda _, builder, __, values: builder.ctlz(*values, _EXACT)


def _reduction(combine: Callable[..., Any], vector: VectorType, down_to: int = 1) -> Any:
    """Combines the two halves of a vector until `down_to` lanes are left."""

    def emit(builder: Any, lanes: Any) -> Any:
        while (half := lanes.type.count // 2) >= down_to:
            picks = [list(range(start, start + half)) for start in (0, half)]
            halves = [
                builder.shuffle_vector(lanes, lanes, ir.VectorType(INT32, half)(pick))
                for pick in picks
            ]
            lanes = combine(builder, *halves)
        return lanes if down_to > 1 else builder.extract_element(lanes, INT32(0))

    result = VectorType(vector.element, down_to) if down_to > 1 else vector.element
    return lanewise(emit, vector, result=result)


@vector_intrinsic
def fold_max(_: Any, panel: Any) -> Any:
    """Returns the lane-wise maximum of a panel's vectors."""
    return _reduction(emit_maximum, panel, LANES)


@vector_intrinsic
def fold_sum(_: Any, panel: Any) -> Any:
    """Returns the lane-wise sum of a panel's vectors."""
    return _reduction(ir.IRBuilder.fadd, panel, LANES)


@vector_intrinsic
def repeat(_: Any, vector: Any) -> Any:
    """Fills a panel with copies of a vector."""
    picks = ir.VectorType(INT32, PANEL)([lane % LANES for lane in range(PANEL)])
    panel = VectorType(vector.element, PANEL)
    return lanewise(lambda builder, a: builder.shuffle_vector(a, a, picks), vector, result=panel)


@vector_intrinsic
def reduce_max(_: Any, vector: Any) -> Any:
    return _reduction(emit_maximum, vector)


@vector_intrinsic
def reduce_sum(_: Any, vector: Any) -> Any:
    """Adds up the lanes, always in the same order."""
    return _reduction(ir.IRBuilder.fadd, vector)


@vector_intrinsic
def sum_each(_: Any, panel: Any) -> Any:
    """Returns the `reduce_sum` of each of a panel's vectors, to the bit, as one short vector."""

    def emit(builder: Any, lanes: Any) -> Any:
        half = LANES
        while half := half // 2:
            lower = [lane for lane in range(lanes.type.count) if not lane & half]
            kind = ir.VectorType(INT32, len(lower))
            picks = [kind([lane + shift for lane in lower]) for shift in (0, half)]
            lanes = builder.fadd(*(builder.shuffle_vector(lanes, lanes, pick) for pick in picks))
        return lanes

    return lanewise(emit, panel, result=VectorType(panel.element, PANEL // LANES))
