"""Computes inner products of long vectors, with bits that depend on the two vectors alone.

BLAS orders its sums by the shape of the batch, so a score would change with its neighbours. Here
each lane sums its terms of one run in float32, and the runs are added up in float64.
"""

import numpy as np

from .compile import simd
from .compile.jit import lean_helper, lean_kernel
from .compile.simd import PANEL, fma, load, load_first, repeat, store
from .compile.simd_types import LANES
from .emissions import ROWS, store_tile

RUN = 512  # dimensions
STACKED = PANEL // LANES  # vectors that share a panel
BLOCK = 32 * ROWS  # vectors whose runs stay in the second cache
PITCH = RUN + LANES  # rows a power of two apart would share cache sets


def inner_products(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Multiplies every row of `a` with every row of `b` as float32, into a float64 matrix."""
    a, b = _checked(a, b)
    out = np.zeros((len(a), len(b)))
    stack, sums = simd.aligned((RUN // LANES, PANEL)), simd.aligned((ROWS, PANEL))
    block = simd.aligned((min(BLOCK, simd.padded(len(b), ROWS)), PITCH))
    _all_pairs(a, b, stack, block, sums, out)
    return out


def paired_inner_products(
    a: np.ndarray, b: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Returns `inner_products(a, b)[rows, columns]`, to the bit, without the other entries."""
    a, b = _checked(a, b)
    if np.shape(rows) != np.shape(columns) or np.ndim(rows) != 1:
        raise ValueError(f"rows {np.shape(rows)} and columns {np.shape(columns)} do not pair up")
    pairs = np.array([rows, columns], np.intp)
    if (pairs < 0).any() or (pairs >= [[len(a)], [len(b)]]).any():
        raise ValueError(f"a pair lies outside the {len(a)} by {len(b)} products")
    out = np.zeros(len(rows))
    _listed_pairs(a, b, pairs, out)
    return out


def _checked(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if a.ndim != 2 or a.shape[1:] != b.shape[1:]:
        raise ValueError(f"vectors of shapes {a.shape} and {b.shape} have no inner products")
    return np.require(a, np.float32, ["C", "W"]), np.require(b, np.float32, ["C", "W"])


@lean_helper
def _copy_run(
    vectors: np.ndarray, row: int, first: int, out: np.ndarray, start: int, step: int
) -> None:
    """Copies a row's run from dimension `first` on, a vector every `step`, padding the last."""
    simd.no_unrolling()
    length = min(RUN, vectors.shape[1] - first)
    source, whole = row * vectors.shape[1] + first, length // LANES
    for k in range(whole):
        store(out, start + k * step, load(vectors, source + k * LANES))
    if length % LANES:
        store(
            out, start + whole * step, load_first(vectors, source + whole * LANES, length % LANES)
        )


@lean_helper
def _tile(stack: np.ndarray, block: np.ndarray, row: int, n_steps: int, sums: np.ndarray) -> None:
    simd.no_unrolling()
    sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = simd.zero_panel()
    for k in range(n_steps):
        panel, at = simd.load_panel(stack, k * PANEL), row * PITCH + k * LANES
        sum0 = fma(panel, repeat(load(block, at)), sum0)
        sum1 = fma(panel, repeat(load(block, at + PITCH)), sum1)
        sum2 = fma(panel, repeat(load(block, at + 2 * PITCH)), sum2)
        sum3 = fma(panel, repeat(load(block, at + 3 * PITCH)), sum3)
        sum4 = fma(panel, repeat(load(block, at + 4 * PITCH)), sum4)
        sum5 = fma(panel, repeat(load(block, at + 5 * PITCH)), sum5)
    store_tile(sums, 0, PANEL, (sum0, sum1, sum2, sum3, sum4, sum5))


@lean_kernel
def _all_pairs(
    a: np.ndarray,
    b: np.ndarray,
    stack: np.ndarray,
    block: np.ndarray,
    sums: np.ndarray,
    out: np.ndarray,
) -> None:
    simd.no_unrolling()
    for left in range(0, len(b), BLOCK):
        n_columns = min(BLOCK, len(b) - left)
        for first in range(0, a.shape[1], RUN):
            n_steps = (min(RUN, a.shape[1] - first) + LANES - 1) // LANES
            for j in range(n_columns):
                _copy_run(b, left + j, first, block, j * PITCH, LANES)
            for top in range(0, len(a), STACKED):
                n_rows = min(STACKED, len(a) - top)
                for i in range(n_rows):
                    _copy_run(a, top + i, first, stack, i * LANES, PANEL)
                for column in range(0, n_columns, ROWS):
                    _tile(stack, block, column, n_steps, sums)
                    for i in range(n_rows):
                        for j in range(min(ROWS, n_columns - column)):
                            lanes = load(sums, j * PANEL + i * LANES)
                            out[top + i, left + column + j] += simd.reduce_sum(lanes)


@lean_kernel
def _listed_pairs(a: np.ndarray, b: np.ndarray, pairs: np.ndarray, out: np.ndarray) -> None:
    simd.no_unrolling()
    width = a.shape[1]
    for first in range(0, width, RUN):
        length = min(RUN, width - first)
        whole, rest = length - length % LANES, length % LANES
        for pair in range(len(out)):
            row, column = pairs[0, pair] * width + first, pairs[1, pair] * width + first
            lanes = simd.broadcast(0)
            for k in range(0, whole, LANES):
                lanes = fma(load(a, row + k), load(b, column + k), lanes)
            if rest:
                tail = load_first(a, row + whole, rest)
                lanes = fma(tail, load_first(b, column + whole, rest), lanes)
            out[pair] += simd.reduce_sum(lanes)
