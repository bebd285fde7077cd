"""Computes the log likelihood of each frame in each state, as matrix products in float32.

    log_density[t, i] = log N(y_t; c_i, v_i)             a product on [y, y²], plus a constant
    slope_term[t, i]  = Σ_k (y_tk - c_ik) m_ik / v_ik    a product on [y], plus a constant

A segment of d frames then scores `Σ_j (log_density + u_j slope_term) - slope_energy U(d) / 2`.
Frames are first standardised by the states' own mean and deviation, or the y² terms would cancel.
"""

from typing import NamedTuple, Self

import numpy as np

from .compile import simd
from .compile.jit import lean_helper
from .compile.simd import PANEL, fma, load_panel, load_scalar, store
from .compile.simd_types import LANES
from .states import Search, States, spread_of_durations

ROWS = 6  # a tile of this many panels of sums, with one of weights, fills the registers


class Scaling(NamedTuple):
    """Standardised frames are `(y - centre) * factor`. Both are padded with zeros."""

    centre: np.ndarray
    factor: np.ndarray

    @classmethod
    def of(cls, states: States) -> Self:
        total = states.weights.sum()
        mean = states.weights @ states.midpoints / total
        variance = states.weights @ (states.variances + (states.midpoints - mean) ** 2) / total
        centre, factor = simd.aligned((2, simd.padded(len(mean))))
        centre[: len(mean)], factor[: len(mean)] = mean, variance**-0.5
        return cls(centre, factor)


def density_weights(states: States, scaling: Scaling) -> np.ndarray:
    """Returns the log densities' coefficients (S, 1 + 2D) of [1, y, y²], for standardised y."""
    centre, factor = (part[: states.n_features].astype(np.float64) for part in scaling)
    midpoints = (states.midpoints - centre) * factor
    precisions = 1 / (states.variances * factor**2)
    linear = midpoints * precisions
    constants = -0.5 * (np.log(2 * np.pi * states.variances) + midpoints * linear).sum(axis=1)
    return np.column_stack([constants, linear, -0.5 * precisions])


def slope_weights(states: States, scaling: Scaling) -> np.ndarray:
    """Returns the slope terms' coefficients (S, 1 + D) of [1, y], for standardised y."""
    centre, factor = (part[: states.n_features].astype(np.float64) for part in scaling)
    scaled_slopes = states.slopes / states.variances
    return np.column_stack(
        [((centre - states.midpoints) * scaled_slopes).sum(axis=1), scaled_slopes / factor]
    )


def slope_energy(states: States) -> np.ndarray:
    """Returns q = Σ_k m_k² / v_k for each state."""
    return (states.slopes**2 / states.variances).sum(axis=1)


def segment_priors(states: States, search: Search, unpruned: np.ndarray) -> np.ndarray:
    """Returns the part (S, τ) of a segment's log score that no frame affects, or -inf if pruned.

    The durations in the mask `unpruned`, (S, τ) or (τ,), stay however improbable they are.
    """
    allowed = (states.durations >= search.min_duration_probability) | unpruned
    allowed &= (states.durations > 0) & (states.weights > 0)[:, None]
    entries = search.weight_scale * np.log(np.where(states.weights > 0, states.weights, 1))
    slope_costs = np.outer(slope_energy(states), spread_of_durations(states.max_duration)) / 2
    priors = np.log(np.where(allowed, states.durations, 1)) - search.scale * slope_costs
    return np.where(allowed, priors + entries[:, None] - search.penalty, -np.inf)


def panels(table: np.ndarray, fill: float = 0.0) -> np.ndarray:
    """Lays out a table (S, K) as float32 (panels, K, PANEL), the order that kernels read."""
    whole = np.full((simd.padded(len(table), PANEL), table.shape[1]), fill, np.float32)
    whole[: len(table)] = table
    packed = simd.aligned((len(whole) // PANEL, table.shape[1], PANEL))
    packed[:] = whole.reshape(-1, PANEL, table.shape[1]).transpose(0, 2, 1)
    return packed


def expansion_buffer(n_frames: int, n_features: int) -> np.ndarray:
    """Makes room for `expand` to write up to `n_frames` rows, and for tiles to read past them."""
    width = simd.padded(n_features + simd.padded(n_features))
    return simd.aligned((n_frames + ROWS, width))


@lean_helper
def expand(
    frames: np.ndarray, first: int, count: int, scaling: Scaling, expanded: np.ndarray
) -> None:
    """Writes [y, y²] of `count` standardised frames, from `first` on, to `expanded`'s rows."""
    simd.no_unrolling()
    n_features, width = frames.shape[1], expanded.shape[1]
    centre, factor = scaling
    last = (n_features - 1) // LANES * LANES
    for row in range(count):
        # Backwards, so that the padding after y is written before y² takes its place.
        for k in range(last, -1, -LANES):
            raw = simd.load_first(frames, (first + row) * n_features + k, n_features - k)
            y = (raw - simd.load(centre, k)) * simd.load(factor, k)
            store(expanded, row * width + k, y)
            store(expanded, row * width + n_features + k, y * y)


@lean_helper
def tile(
    left: np.ndarray,
    start: int,
    row_step: int,
    term_step: int,
    right: np.ndarray,
    right_start: int,
    n_terms: int,
    initial: simd.Vector,
) -> tuple[simd.Vector, ...]:
    """Returns ROWS panels: `initial + Σ_k left[start + row * row_step + k * term_step] * panel k`.

    The panels of `right` follow each other from `right_start` on.
    """
    simd.no_unrolling()
    sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = initial
    for k in range(n_terms):
        panel = load_panel(right, right_start + k * PANEL)
        at = start + k * term_step
        sum0 = fma(panel, load_scalar(left, at), sum0)
        sum1 = fma(panel, load_scalar(left, at + row_step), sum1)
        sum2 = fma(panel, load_scalar(left, at + 2 * row_step), sum2)
        sum3 = fma(panel, load_scalar(left, at + 3 * row_step), sum3)
        sum4 = fma(panel, load_scalar(left, at + 4 * row_step), sum4)
        sum5 = fma(panel, load_scalar(left, at + 5 * row_step), sum5)
    return sum0, sum1, sum2, sum3, sum4, sum5


@lean_helper
def store_tile(out: np.ndarray, start: int, row_step: int, sums: tuple[simd.Vector, ...]) -> None:
    store(out, start, sums[0])
    store(out, start + row_step, sums[1])
    store(out, start + 2 * row_step, sums[2])
    store(out, start + 3 * row_step, sums[3])
    store(out, start + 4 * row_step, sums[4])
    store(out, start + 5 * row_step, sums[5])


@lean_helper
def multiply(
    expanded: np.ndarray,
    count: int,
    weights: np.ndarray,
    out: np.ndarray,
    start: int,
    row_step: int,
    panel_step: int,
) -> None:
    """Multiplies [1, row] of `count` rows by `panels(...)` of weights, as far as those go.

    Row t of panel p goes to `start + t * row_step + p * panel_step` in `out`, which needs room for
    `count` rounded up to ROWS. For a plain (rows, padded states) array the steps are its width and
    PANEL. An entry's bits depend on its own row and weights alone.
    """
    simd.no_unrolling()
    n_panels, depth, _ = weights.shape
    width = expanded.shape[1]
    for panel in range(n_panels):
        first = panel * depth * PANEL
        for row in range(0, count, ROWS):
            constants = load_panel(weights, first)
            sums = tile(
                expanded, row * width, width, 1, weights, first + PANEL, depth - 1, constants
            )
            store_tile(out, start + row * row_step + panel * panel_step, row_step, sums)
