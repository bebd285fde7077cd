import numba
import numpy as np
import pytest

from segvox.kernels.compile import simd
from segvox.kernels.compile.simd_types import LANES


@numba.njit
def arithmetic(a, b, out):
    x, y = simd.load(a, 0), simd.load(b, 1)
    total = simd.fma(x, y, 2) - 0.5 * x / y
    total += simd.load_scalar(a, 3)
    simd.store(out, 0, total)
    simd.store(out, LANES, simd.select(x > y, simd.minimum(x, 0.25), simd.maximum(x, y)))
    below = simd.bits(x <= y)
    return simd.reduce_max(x), simd.reduce_sum(x), below, simd.lowest_bit(below)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_operations_agree_with_numpy(dtype):
    a, b = np.random.default_rng(0).normal(size=(2, LANES + 1)).astype(dtype)
    a[0], a[2] = 9, -9
    out = np.empty((2, LANES), dtype)
    largest, total, below, first_below = arithmetic(a, b, out)
    x, y = a[:-1], b[1:]
    np.testing.assert_allclose(out[0], x * y + 2 - 0.5 * x / y + a[3], atol=1e-4)
    np.testing.assert_array_equal(out[1], np.where(x > y, np.minimum(x, 0.25), y))
    assert (largest, total) == (9, pytest.approx(x.sum(), abs=1e-5))
    assert below == sum(1 << int(lane) for lane in np.flatnonzero(x <= y))
    assert first_below == np.argmax(x <= y)


@numba.njit
def exponentials(x, base_e, base_two):
    for start in range(0, len(x), LANES):
        lanes = simd.narrow(simd.load(x, start))
        simd.store(base_e, start, simd.widen(simd.exp(lanes)))
        simd.store(base_two, start, simd.widen(simd.exp2(lanes)))


def test_exponentials_are_accurate_and_underflow_to_zero():
    x = np.linspace(-86, 87, 4096, dtype=np.float32).astype(np.float64)
    x[:4] = -np.inf, -1e30, -127, 0
    base_e, base_two = np.empty((2, len(x)))
    exponentials(x, base_e, base_two)
    assert list(base_e[:4]) == list(base_two[:4]) == [0, 0, 0, 1]
    np.testing.assert_allclose(base_two[4:], np.exp2(x[4:]), rtol=3e-7)
    assert (abs(base_e[4:] / np.exp(x[4:]) - 1) < 3e-7 + 1e-7 * abs(x[4:])).all()


def test_aligned_arrays_start_on_a_cache_line():
    for size in range(1, 9):
        array = simd.aligned((size, 3), 2.0)
        assert array.ctypes.data % 64 == 0
        np.testing.assert_array_equal(array, np.full((size, 3), 2.0, np.float32), strict=True)


@numba.njit
def logarithms(x, out):
    for start in range(0, len(x), LANES):
        simd.store(out, start, simd.log(simd.load(x, start)))


def test_logarithms_are_accurate():
    x = np.concatenate([np.geomspace(1e-37, 1e38, 1024), np.linspace(1, 2, 1024)], dtype=np.float32)
    out = np.empty_like(x)
    logarithms(x, out)
    np.testing.assert_allclose(out, np.log(x.astype(np.float64)), rtol=3e-7)
