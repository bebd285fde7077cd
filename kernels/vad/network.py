"""A small network of dilated convolutions that tells speech from every other sound.

Layers use Winograd's F(4, 3), which halves the multiplications. A tile is four frames, a dilation
apart. The six frames that they read are combined into six terms, each term is multiplied by its own
matrix, and sums of the six products are the four results.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..compile.jit import lean_helper, lean_kernel
from ..compile.simd import (
    Vector,
    aligned,
    broadcast,
    fma,
    load,
    load_scalar,
    maximum,
    reduce_sum,
    store,
)
from ..compile.simd_types import LANES
from .features import N_INPUTS, network_inputs

WIDTH = 32  # units in a layer
DILATIONS = (1, 1, 2, 4, 8, 16, 24, 1)
CONTEXT = sum(DILATIONS)  # the frames on each side that a frame's result depends on
BLOCK = 2048  # frames that pass through all the layers while they are in the processor's cache
N_TERMS = 6
TILES = 6  # whose sums are in registers together
PITCH = WIDTH + LANES  # of a term, which in the first layer is a little wider than WIDTH
TAPS_TO_TERMS = [[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]  # 24ths

Pair = tuple[Vector, Vector]


@dataclass(frozen=True, eq=False)
class Network:
    """Each layer reads three frames and ends in a ReLU. All but the first add to their input."""

    first: np.ndarray  # (WIDTH, N_INPUTS, 3)
    hidden: np.ndarray  # (layers - 1, WIDTH, WIDTH, 3)
    biases: np.ndarray  # (layers, WIDTH)
    last: np.ndarray  # (WIDTH + 1,): the output's weights, and then its bias

    def log_odds(self, powers: np.ndarray) -> np.ndarray:
        """The log odds (T,) that each frame is speech, from the filters' outputs (filters, T)."""
        inputs = network_inputs(powers, CONTEXT)
        found = np.empty(powers.shape[1], np.float32)
        units = aligned((2, min(BLOCK, len(found)) + 2 * CONTEXT, WIDTH))
        tiles = aligned((2, N_TERMS, TILES, PITCH))
        for start in range(0, len(found), BLOCK):
            _run(inputs[start:], *self._tables, units, tiles, found[start : start + BLOCK])
        return found

    @cached_property
    def _tables(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Float32 matrices (layers, N_TERMS, N_INPUTS, WIDTH), biases and the output's weights."""
        matrices = aligned((len(DILATIONS), N_TERMS, N_INPUTS, WIDTH))
        for layer, weights in zip(matrices, (self.first, *self.hidden), strict=True):
            layer[:, : weights.shape[1]] = np.einsum("jk,uik->jiu", TAPS_TO_TERMS, weights) / 24
        return matrices, self.biases.astype(np.float32, "C"), self.last.astype(np.float32)


@lean_helper
def _tile_start(tile: int, dilation: int) -> int:
    return tile + 3 * dilation * (tile // dilation)


@lean_helper
def _make_terms(source: np.ndarray, start: int, dilation: int, terms: np.ndarray, at: int) -> None:
    """Past the end it reads the last frame, since what a result ignores still moves its bits."""
    last, pitch, step = len(source) - 1, source.shape[1], TILES * PITCH
    for k in range(0, pitch, LANES):
        a = load(source, min(start, last) * pitch + k)
        b = load(source, min(start + dilation, last) * pitch + k)
        c = load(source, min(start + 2 * dilation, last) * pitch + k)
        d = load(source, min(start + 3 * dilation, last) * pitch + k)
        e = load(source, min(start + 4 * dilation, last) * pitch + k)
        f = load(source, min(start + 5 * dilation, last) * pitch + k)
        store(terms, at + k, (e - c) - (c - a) * 4)
        store(terms, at + k + step, (e - c * 4) + (d - b * 4))
        store(terms, at + k + 2 * step, (e - c * 4) - (d - b * 4))
        store(terms, at + k + 3 * step, (e - c) + (d - b) * 2)
        store(terms, at + k + 4 * step, (e - c) - (d - b) * 2)
        store(terms, at + k + 5 * step, (f - d) - (d - b) * 4)


@lean_helper
def _add_product(sums: Pair, weights: Pair, terms: np.ndarray, at: int) -> Pair:
    value = load_scalar(terms, at)
    return fma(weights[0], value, sums[0]), fma(weights[1], value, sums[1])


@lean_helper
def _multiply(terms: np.ndarray, matrices: np.ndarray, n_inputs: int, products: np.ndarray) -> None:
    for term in range(N_TERMS):
        start = term * TILES * PITCH
        for unit in range(0, WIDTH, 2 * LANES):
            sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = broadcast(0), broadcast(0)
            for i in range(n_inputs):
                at = (term * matrices.shape[1] + i) * WIDTH + unit
                weights = load(matrices, at), load(matrices, at + LANES)
                sum0 = _add_product(sum0, weights, terms, start + i)
                sum1 = _add_product(sum1, weights, terms, start + i + PITCH)
                sum2 = _add_product(sum2, weights, terms, start + i + 2 * PITCH)
                sum3 = _add_product(sum3, weights, terms, start + i + 3 * PITCH)
                sum4 = _add_product(sum4, weights, terms, start + i + 4 * PITCH)
                sum5 = _add_product(sum5, weights, terms, start + i + 5 * PITCH)
            for tile, (low, high) in enumerate((sum0, sum1, sum2, sum3, sum4, sum5)):
                store(products, start + tile * PITCH + unit, low)
                store(products, start + tile * PITCH + unit + LANES, high)


@lean_helper
def _results(products: np.ndarray, at: int) -> tuple[Vector, Vector, Vector, Vector]:
    step = TILES * PITCH
    a, b, c = load(products, at), load(products, at + step), load(products, at + 2 * step)
    d, e = load(products, at + 3 * step), load(products, at + 4 * step)
    return (
        (b + c) + (d + e) + a,
        (b - c) + (d - e) * 2,
        (b + c) + (d + e) * 4,
        (b - c) + (d - e) * 8 + load(products, at + 5 * step),
    )


@lean_helper
def _layer(
    source: np.ndarray,
    matrices: np.ndarray,
    biases: np.ndarray,
    dilation: int,
    is_first: bool,
    tiles: np.ndarray,
    target: np.ndarray,
) -> None:
    """Frame t of the target reads frames t, t + dilation and t + 2 dilation of the source."""
    terms, products, done = tiles[0], tiles[1], 0
    while _tile_start(done, dilation) < len(target):
        for tile in range(TILES):
            start = _tile_start(done + tile, dilation)
            _make_terms(source, start, dilation, terms, tile * PITCH)
        _multiply(terms, matrices, matrices.shape[1] if is_first else WIDTH, products)
        for tile in range(TILES):
            first = _tile_start(done + tile, dilation)
            for unit in range(0, WIDTH, LANES):
                results = _results(products, tile * PITCH + unit)
                for i in range(4):
                    t = first + i * dilation
                    if t < len(target):
                        output = maximum(results[i] + load(biases, unit), 0)
                        if not is_first:
                            output += load(source, (t + dilation) * WIDTH + unit)
                        store(target, t * WIDTH + unit, output)
        done += TILES


@lean_kernel
def _run(
    inputs: np.ndarray,
    matrices: np.ndarray,
    biases: np.ndarray,
    last: np.ndarray,
    units: np.ndarray,
    tiles: np.ndarray,
    found: np.ndarray,
) -> None:
    source = inputs[: len(found) + 2 * CONTEXT]
    for number in range(len(DILATIONS)):
        dilation = DILATIONS[number]
        target = units[number % 2][: len(source) - 2 * dilation]
        _layer(source, matrices[number], biases[number], dilation, number == 0, tiles, target)
        source = target
    for t in range(len(found)):
        total = broadcast(0)
        for unit in range(0, WIDTH, LANES):
            total = fma(load(source, t * WIDTH + unit), load(last, unit), total)
        found[t] = reduce_sum(total) + last[WIDTH]
