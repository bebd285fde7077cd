"""Frames of statics, deltas and accelerations. A derivative is a slope over ±2 frames."""

import numpy as np

from ..compile.jit import lean_helper, lean_kernel
from ..compile.simd import load_first, no_unrolling, store
from ..compile.simd_types import LANES

RASTA_POLE = np.float32(0.98)


def with_derivatives(values: np.ndarray, rows: np.ndarray, orders: list[bool]) -> np.ndarray:
    """These rows of float32 `values` (T, K), as each wanted derivative from the 0th to the 2nd."""
    statics, deltas, accelerations = orders
    slopes = _slopes(values) if accelerations else values
    frames = np.empty((len(rows) + LANES, values.shape[1] * sum(orders)), np.float32)
    _lay_out(values, slopes, rows, statics, deltas, accelerations, frames)
    return frames[: len(rows)]


def rasta_filtered(values: np.ndarray) -> np.ndarray:
    """The slopes of float32 `values` (T, K), integrated with a leak."""
    slopes = _slopes(values)
    _integrate(slopes)
    return slopes


def _slopes(values: np.ndarray) -> np.ndarray:
    return with_derivatives(values, np.arange(len(values)), [False, True, False])


@lean_helper
def _store_slopes(values: np.ndarray, row: int, out: np.ndarray, at: int) -> None:
    """The first and the last row stand in for those beyond them."""
    last, width = len(values) - 1, values.shape[1]
    before, earlier = max(row - 1, 0) * width, max(row - 2, 0) * width
    after, later = min(row + 1, last) * width, min(row + 2, last) * width
    for k in range(0, width, LANES):
        left = width - k
        near = load_first(values, after + k, left) - load_first(values, before + k, left)
        far = load_first(values, later + k, left) - load_first(values, earlier + k, left)
        store(out, at + k, (near + far + far) * 0.1)


@lean_kernel
def _lay_out(
    values: np.ndarray,
    slopes: np.ndarray,
    rows: np.ndarray,
    statics: bool,
    deltas: bool,
    accelerations: bool,
    out: np.ndarray,
) -> None:
    """Writes whole vectors, each over the excess of the one before, so `out` needs spare room."""
    no_unrolling()
    width, at = values.shape[1], 0
    for row in rows:
        if statics:
            for k in range(0, width, LANES):
                store(out, at + k, load_first(values, row * width + k, width - k))
            at += width
        if deltas:
            _store_slopes(values, row, out, at)
            at += width
        if accelerations:
            _store_slopes(slopes, row, out, at)
            at += width


@lean_kernel
def _integrate(slopes: np.ndarray) -> None:
    for t in range(1, len(slopes)):
        for k in range(slopes.shape[1]):
            slopes[t, k] += RASTA_POLE * slopes[t - 1, k]
