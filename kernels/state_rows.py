"""Single passes over tables (S, D) with a row for each state, for `scoring`.

Every model and test pays for these, however short it is. NumPy would take several passes, and
start its loop anew for each short row.
"""

import numpy as np

from .compile import simd
from .compile.jit import lean_helper, lean_kernel
from .compile.simd import Vector, fma, load_first, narrow, store_first
from .compile.simd_types import LANES


def whitened(
    totals: np.ndarray, counts: np.ndarray, means: np.ndarray, variances: np.ndarray
) -> np.ndarray:
    """Returns `(totals - counts * means) / √variances` as float32, subtracting in float64."""
    out = np.empty(totals.shape, np.float32)
    totals, counts = _typed(totals, np.float64), _typed(counts, np.float64)
    _whiten(totals, counts, _typed(means, np.float64), _typed(variances, np.float64), out)
    return out


def without_shift(
    sums: np.ndarray, counts: np.ndarray, variances: np.ndarray, share: float
) -> np.ndarray:
    """Takes from whitened sums a share of the shift of each feature that fits all states best."""
    out = np.empty(sums.shape, np.float32)
    _remove_shift(_typed(sums), _typed(counts), _typed(variances, np.float64), float(share), out)
    return out


def row_products(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Returns the inner product (S,) of each row of `a` with the same row of `b`."""
    out = np.empty(len(a), np.float32)
    _multiply_rows(_typed(a), _typed(b), out)
    return out


def scaled_vector(parts: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Joins tables, whose rows are scaled by their factors (S,), into one vector."""
    scaled = np.empty((len(parts), *parts[0][0].shape), np.float32)
    for place, (rows, factors) in enumerate(parts):
        _scale_rows(_typed(rows), _typed(factors), scaled[place])
    return scaled.ravel()


def _typed(values: np.ndarray, dtype: type = np.float32) -> np.ndarray:
    """Gives the one type of array that a kernel is compiled for, sooner than `np.require` does."""
    values = np.ascontiguousarray(values, dtype)
    return values if values.flags.writeable else values.copy()


@lean_helper
def _scales(variances: np.ndarray, at: int, count: int) -> Vector:
    return 1 / simd.sqrt(narrow(load_first(variances, at, count)))


@lean_kernel
def _whiten(
    totals: np.ndarray,
    counts: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
    out: np.ndarray,
) -> None:
    simd.no_unrolling()
    n_states, n_features = out.shape
    for state in range(n_states):
        for k in range(0, n_features, LANES):
            at, left = state * n_features + k, n_features - k
            centred = load_first(totals, at, left) - load_first(means, at, left) * counts[state]
            store_first(out, at, left, narrow(centred) * _scales(variances, at, left))


@lean_kernel
def _remove_shift(
    sums: np.ndarray, counts: np.ndarray, variances: np.ndarray, share: float, out: np.ndarray
) -> None:
    simd.no_unrolling()
    n_states, n_features = out.shape
    for k in range(0, n_features, LANES):
        moved = precision = simd.broadcast(0)
        left = n_features - k
        for state in range(n_states):
            at = state * n_features + k
            scales = _scales(variances, at, left)
            moved = fma(load_first(sums, at, left), scales, moved)
            precision = fma(scales * counts[state], scales, precision)
        shift = share * moved / precision
        for state in range(n_states):
            at = state * n_features + k
            per_shift = _scales(variances, at, left) * counts[state]
            store_first(out, at, left, load_first(sums, at, left) - per_shift * shift)


@lean_kernel
def _multiply_rows(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    simd.no_unrolling()
    n_states, n_features = a.shape
    for state in range(n_states):
        total = simd.broadcast(0)
        for k in range(0, n_features, LANES):
            at, left = state * n_features + k, n_features - k
            total = fma(load_first(a, at, left), load_first(b, at, left), total)
        out[state] = simd.reduce_sum(total)


@lean_kernel
def _scale_rows(rows: np.ndarray, factors: np.ndarray, out: np.ndarray) -> None:
    simd.no_unrolling()
    n_states, n_features = out.shape
    for state in range(n_states):
        for k in range(0, n_features, LANES):
            at, left = state * n_features + k, n_features - k
            store_first(out, at, left, load_first(rows, at, left) * factors[state])
