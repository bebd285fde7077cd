"""Computes inner products of long vectors, with bits that depend on the two vectors alone.

BLAS orders its sums by the shape of the batch, so a score would change with its neighbours. Here
each lane sums its terms of one run in float32, and the runs are added up in float64.

Vectors are the rows of an array, or a list of arrays, which are then read where they lie.
"""

from collections.abc import Sequence

import numpy as np

from .compile import simd
from .compile.jit import lean_helper, lean_kernel
from .compile.simd import PANEL, add_to, fma, load, load_first, repeat, store
from .compile.simd_types import LANES
from .emissions import ROWS, store_tile, tile

Rows = np.ndarray | Sequence[np.ndarray]

RUN = 512  # dimensions
STACKED = PANEL // LANES  # vectors that share a panel
BLOCK = 320  # vectors whose runs stay in the second cache
PITCH = RUN + LANES  # rows a power of two apart would share cache sets


def inner_products(a: Rows, b: Rows) -> np.ndarray:
    """Multiplies every vector of `a` with every one of `b` as float32, into a float64 matrix."""
    left, right, width = _located_alike(a, b)
    out = np.zeros((simd.padded(len(a), ROWS), simd.padded(len(b), STACKED)))
    block = simd.aligned((min(BLOCK, out.shape[1]) // STACKED, RUN // LANES, PANEL))
    _all_pairs(left.addresses, right.addresses, width, simd.aligned((ROWS, PITCH)), block, out)
    return out[: len(a), : len(b)]


def paired_inner_products(a: Rows, b: Rows, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Returns `inner_products(a, b)[rows, columns]`, to the bit, without the other entries."""
    left, right, width = _located_alike(a, b)
    if np.shape(rows) != np.shape(columns) or np.ndim(rows) != 1:
        raise ValueError(f"rows {np.shape(rows)} and columns {np.shape(columns)} do not pair up")
    pairs = np.array([rows, columns], np.intp)
    if (pairs < 0).any() or (pairs >= [[len(a)], [len(b)]]).any():
        raise ValueError(f"a pair lies outside the {len(a)} by {len(b)} products")
    out = np.zeros(len(rows))
    _listed_pairs(left.addresses[pairs[0]], right.addresses[pairs[1]], width, out)
    return out


def weighted_sums(weights: np.ndarray, vectors: Rows) -> np.ndarray:
    """Returns `weights @ vectors` (R, V) in float32, for a few hundred long vectors (N, V)."""
    located, _, width = _located_alike(vectors, [])
    if weights.shape[1:] != (len(vectors),):
        raise ValueError(f"weights {weights.shape} do not fit {len(vectors)} vectors")
    padded = np.zeros((simd.padded(len(weights), ROWS), len(vectors)), np.float32)
    padded[: len(weights)] = weights
    out = np.empty((len(padded), simd.padded(width, PANEL)), np.float32)
    panels = simd.aligned((len(vectors), PANEL))
    _sum_weighted(padded, located.addresses, width, panels, out)
    return out[: len(weights), :width]


class _Located:
    """Float32 vectors by their addresses, which hold for as long as this does."""

    def __init__(self, vectors: Rows) -> None:
        if isinstance(vectors, np.ndarray):
            whole = np.ascontiguousarray(vectors, np.float32)
            self._held, self.shapes = [whole], {whole.shape[1:]}
            self.addresses = whole.ctypes.data + whole[:1].nbytes * np.arange(len(whole))
        else:
            self._held = [np.ascontiguousarray(each, np.float32) for each in vectors]
            self.shapes = {each.shape for each in self._held}
            self.addresses = np.array([each.ctypes.data for each in self._held], np.intp)


def _located_alike(a: Rows, b: Rows) -> tuple[_Located, _Located, int]:
    left, right = _Located(a), _Located(b)
    shapes = sorted(left.shapes | right.shapes) or [(0,)]
    if len(shapes) > 1 or len(shapes[0]) != 1:
        raise ValueError(f"vectors of shapes {shapes} have no inner products")
    return left, right, shapes[0][0]


@lean_helper
def _copy_run(
    address: int, first: int, length: int, out: np.ndarray, start: int, step: int
) -> None:
    """Copies a run from dimension `first` on to a vector every `step`, padding the last."""
    simd.no_unrolling()
    values, whole = simd.floats_at(address), length // LANES
    for k in range(whole):
        store(out, start + k * step, load(values, first + k * LANES))
    if length % LANES:
        store(out, start + whole * step, load_first(values, first + whole * LANES, length % LANES))


@lean_helper
def _add_tile(
    runs: np.ndarray, block: np.ndarray, column: int, n_steps: int, out: np.ndarray, start: int
) -> None:
    """Adds the products of ROWS runs with the STACKED ones from `column` on to `out`."""
    simd.no_unrolling()
    sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = simd.zero_panel()
    for k in range(n_steps):
        panel, at = simd.load_panel(block, column * RUN + k * PANEL), k * LANES
        sum0 = fma(panel, repeat(load(runs, at)), sum0)
        sum1 = fma(panel, repeat(load(runs, at + PITCH)), sum1)
        sum2 = fma(panel, repeat(load(runs, at + 2 * PITCH)), sum2)
        sum3 = fma(panel, repeat(load(runs, at + 3 * PITCH)), sum3)
        sum4 = fma(panel, repeat(load(runs, at + 4 * PITCH)), sum4)
        sum5 = fma(panel, repeat(load(runs, at + 5 * PITCH)), sum5)
    step = out.shape[1]
    add_to(out, start, simd.widen(simd.sum_each(sum0)))
    add_to(out, start + step, simd.widen(simd.sum_each(sum1)))
    add_to(out, start + 2 * step, simd.widen(simd.sum_each(sum2)))
    add_to(out, start + 3 * step, simd.widen(simd.sum_each(sum3)))
    add_to(out, start + 4 * step, simd.widen(simd.sum_each(sum4)))
    add_to(out, start + 5 * step, simd.widen(simd.sum_each(sum5)))


@lean_kernel
def _all_pairs(
    a: np.ndarray, b: np.ndarray, width: int, runs: np.ndarray, block: np.ndarray, out: np.ndarray
) -> None:
    simd.no_unrolling()
    for left in range(0, len(b), BLOCK):
        n_columns = min(BLOCK, len(b) - left)
        for first in range(0, width, RUN):
            length = min(RUN, width - first)
            n_steps = (length + LANES - 1) // LANES
            for j in range(n_columns):
                start = j // STACKED * STACKED * RUN + j % STACKED * LANES
                _copy_run(b[left + j], first, length, block, start, PANEL)
            for top in range(0, len(a), ROWS):
                for i in range(min(ROWS, len(a) - top)):
                    _copy_run(a[top + i], first, length, runs, i * PITCH, LANES)
                for column in range(0, n_columns, STACKED):
                    _add_tile(runs, block, column, n_steps, out, top * out.shape[1] + left + column)


@lean_kernel
def _listed_pairs(a: np.ndarray, b: np.ndarray, width: int, out: np.ndarray) -> None:
    simd.no_unrolling()
    for first in range(0, width, RUN):
        length = min(RUN, width - first)
        whole, rest = first + length - length % LANES, length % LANES
        for pair in range(len(out)):
            x, y, lanes = simd.floats_at(a[pair]), simd.floats_at(b[pair]), simd.broadcast(0)
            for k in range(first, whole, LANES):
                lanes = fma(load(x, k), load(y, k), lanes)
            if rest:
                lanes = fma(load_first(x, whole, rest), load_first(y, whole, rest), lanes)
            out[pair] += simd.reduce_sum(lanes)


@lean_kernel
def _sum_weighted(
    weights: np.ndarray, vectors: np.ndarray, width: int, panels: np.ndarray, out: np.ndarray
) -> None:
    simd.no_unrolling()
    n_vectors = len(vectors)
    for first in range(0, width, PANEL):
        for row in range(n_vectors):
            for k in range(0, PANEL, LANES):
                values = load_first(simd.floats_at(vectors[row]), first + k, width - first - k)
                store(panels, row * PANEL + k, values)
        for top in range(0, len(weights), ROWS):
            zero, start = simd.zero_panel(), top * n_vectors
            sums = tile(weights, start, n_vectors, 1, panels, 0 * top, n_vectors, zero)
            store_tile(out, top * out.shape[1] + first, out.shape[1], sums)
