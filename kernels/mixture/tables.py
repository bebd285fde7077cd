"""States laid out for the mixture kernels, and the steps that those kernels share.

Scores inside the kernels are in bits, so that exponentials need no multiplication.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from .. import emissions, simd
from ..emissions import ROWS, Scaling
from ..jit import lean_helper
from ..simd import PANEL, Vector, fma, load_panel, load_scalar
from ..states import Search, States, spread_of_durations

BITS_PER_NAT = 1 / math.log(2)
IMPOSSIBLE = -1e30  # finite, so that differences of scores are never NaN
NEGLIGIBLE = -40.0  # bits below the best, from which on a term of a sum counts as 0
FIT = 2 * PANEL  # a frame's levels and tilts, for one panel of states


class Tables(NamedTuple):
    scaling: Scaling
    levels: np.ndarray  # (panels, 1 + 2D, PANEL)
    tilts: np.ndarray  # (panels, 1 + D, PANEL), or (panels, 1, PANEL) without slopes
    offsets: np.ndarray  # (panels, τ, PANEL): the part of a segment's score that no frame affects
    beam: float

    @classmethod
    def of(cls, states: States, search: Search) -> Self:
        scaling, scale = Scaling.of(states), search.scale * BITS_PER_NAT
        offsets = segment_offsets(states, search)
        sloped = offsets.shape[1] > 1 and states.slopes.any()
        tilts = emissions.tilt_weights(states, scaling) if sloped else np.zeros((len(offsets), 1))
        return cls(
            scaling,
            emissions.panels(scale * emissions.level_weights(states, scaling)),
            emissions.panels(scale * tilts),
            emissions.panels(offsets, IMPOSSIBLE),
            search.beam * BITS_PER_NAT,
        )


def segment_offsets(states: States, search: Search) -> np.ndarray:
    """(S, τ) in bits, without the durations at the end that no state may have."""
    allowed = states.durations >= search.min_duration_probability
    allowed[:, 0] = True  # single frames are never skipped, so that every utterance keeps a path
    allowed &= (states.durations > 0) & (states.weights > 0)[:, None]
    entries = search.weight_scale * np.log(np.where(states.weights > 0, states.weights, 1))
    bends = np.outer(emissions.steepness(states), spread_of_durations(states.max_duration)) / 2
    offsets = np.log(np.where(allowed, states.durations, 1)) - search.scale * bends
    offsets = np.where(
        allowed, (offsets + entries[:, None] - search.penalty) * BITS_PER_NAT, IMPOSSIBLE
    )
    return offsets[:, : np.flatnonzero(allowed.any(axis=0)).max(initial=0) + 1]


class Totals(NamedTuple):
    """The arrays of `Statistics`, for kernels to add to."""

    segments: np.ndarray
    sums: np.ndarray
    moments: np.ndarray
    squares: np.ndarray


class Window(NamedTuple):
    """A run of frames, and how each state fits each of them."""

    expanded: np.ndarray  # (rows, ≥ 2D)
    fits: np.ndarray  # (panels, rows, FIT)

    @classmethod
    def of(cls, n_rows: int, n_panels: int, n_features: int) -> Self:
        n_rows = simd.padded(n_rows, ROWS)
        expanded = emissions.expansion_buffer(n_rows, n_features)
        return cls(expanded, simd.aligned((n_panels, n_rows, FIT)))


@lean_helper
def fill_window(frames: np.ndarray, origin: int, stop: int, tables: Tables, window: Window) -> None:
    """Puts frame `origin` in the window's first row, and so on up to `stop`."""
    expanded, fits = window
    emissions.expand(frames, origin, stop - origin, tables.scaling, expanded)
    for part in range(2):
        weights = tables.tilts if part else tables.levels
        emissions.multiply(
            expanded, stop - origin, weights, fits, part * PANEL, FIT, fits.shape[1] * FIT
        )


@lean_helper
def lengthen(
    fits: np.ndarray, at: int, total: Vector, tilt_sum: Vector, half: Vector
) -> tuple[Vector, Vector, Vector]:
    """Puts one more frame, at `at` in `fits`, before a panel of segments of `2 * half` frames.

    `total` is Σ levels + Σ u tilts. The new frame has u = -half, and every other u grows by 1/2.
    """
    tilt = load_panel(fits, at + PANEL)
    total += fma(tilt_sum, 0.5, load_panel(fits, at) - simd.repeat(half) * tilt)
    return total, tilt_sum + tilt, half + 0.5


@lean_helper
def add_sums(
    totals: Totals,
    state: int,
    n_frames: float,
    standardised: np.ndarray,
    start: int,
    step: int,
    scaling: Scaling,
    squares: bool,
) -> None:
    """Adds a state's sums of standardised [y, y²], `step` apart from `start` on, as sums of y."""
    n_features = totals.sums.shape[1]
    for k in range(n_features):
        centre, deviation = np.float64(scaling.centre[k]), 1 / np.float64(scaling.factor[k])
        centred = deviation * load_scalar(standardised, start + k * step)
        totals.sums[state, k] += centred + n_frames * centre
        if squares:
            square = deviation**2 * load_scalar(standardised, start + (n_features + k) * step)
            totals.squares[state, k] += square + centre * (2 * centred + n_frames * centre)
