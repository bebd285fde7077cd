"""Exponentials and logarithms of vectors, by short series. Kernels have them from `simd`."""

import math
from typing import Any

import numpy as np
from llvmlite import ir

from .simd_types import INT32, emit_fma, emit_maximum, lanewise, vector_intrinsic

# 2^f on [-1/2, 1/2], highest power first: fits for the least relative error that are 1 at 0.
_FINE_SERIES = (1.3264727e-3, 9.6715127e-3, 5.5507337e-2, 0.24022242, 0.69314698, 1.0)
_COARSE_SERIES = (0.0095828535, 0.055906428, 0.24024099, 0.69312419, 1.0)
_ROUNDER = 1.5 * 2**23  # adding it leaves the nearest integer in a float32's low bits


def _exp2(builder: Any, x: Any, floor: int = -126, series: Any = _FINE_SERIES) -> Any:
    # 2^x = 2^fraction 2^whole. The float made of `whole` has the exponent field `whole - floor`,
    # which makes it 0 at the floor; the series makes up for that shift.
    constant, integers = x.type, ir.VectorType(INT32, x.type.count)
    x, rounder = emit_maximum(builder, x, constant(float(floor))), constant(_ROUNDER - floor)
    rounded = builder.fadd(x, rounder)
    fraction = builder.fsub(x, builder.fsub(rounded, rounder))
    power, *coefficients = (constant(term * 2.0 ** (floor + 127)) for term in series)
    for coefficient in coefficients:
        power = emit_fma(builder, power, fraction, coefficient)
    whole = builder.shl(builder.bitcast(rounded, integers), integers(23))
    return builder.fmul(power, builder.bitcast(whole, constant))


@vector_intrinsic
def exp2(_: Any, vector: Any) -> Any:
    """Computes 2^x of float32 lanes below 127, to 3e-7. It is 0 from -125.5 down, and for NaN."""
    return lanewise(_exp2, vector)


@vector_intrinsic
def exp2_term(_: Any, vector: Any) -> Any:
    """Computes 2^x faster, for x ≤ 0 in a sum that has a 1: to 3e-6, and 0 from -40 down.

    Products of the results are never subnormal, which would be slow on some processors.
    """
    return lanewise(lambda builder, x: _exp2(builder, x, -40, _COARSE_SERIES), vector)


@vector_intrinsic
def exp(_: Any, vector: Any) -> Any:
    """Computes e^x of float32 lanes below 88, to 3e-7 + 1e-7 |x|. It is 0 below -87 and for NaN."""

    def emit(builder: Any, x: Any) -> Any:
        return _exp2(builder, builder.fmul(x, x.type(math.log2(math.e))))

    return lanewise(emit, vector)


_ROOT_HALF_BITS = int(np.float32(math.sqrt(0.5)).view(np.int32))


def _log(builder: Any, x: Any) -> Any:
    # x = 2^k m with m in [√½, √2), and log m = 2 atanh s, where |s| = |(m - 1) / (m + 1)| < 0.18.
    constant, integers = x.type, ir.VectorType(INT32, x.type.count)
    pattern = builder.bitcast(x, integers)
    k = builder.ashr(builder.sub(pattern, integers(_ROOT_HALF_BITS)), integers(23))
    m = builder.bitcast(builder.sub(pattern, builder.shl(k, integers(23))), constant)
    s = builder.fdiv(builder.fsub(m, constant(1.0)), builder.fadd(m, constant(1.0)))
    series, square = constant(2 / 7), builder.fmul(s, s)
    for coefficient in (2 / 5, 2 / 3, 2.0):
        series = emit_fma(builder, series, square, constant(coefficient))
    octaves = builder.fmul(builder.sitofp(k, constant), constant(math.log(2)))
    return emit_fma(builder, series, s, octaves)


@vector_intrinsic
def log(_: Any, vector: Any) -> Any:
    """Computes the logarithm of positive, normal float32 lanes, to a relative 3e-7."""
    return lanewise(_log, vector)
