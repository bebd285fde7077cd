"""Lays out states for the mixture kernels, and holds the steps that those kernels share.

Scores inside the kernels are in bits, so that exponentials need no multiplication.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from .. import emissions
from ..compile import simd
from ..compile.jit import lean_helper
from ..compile.simd import PANEL, Vector, fma, load, load_panel, load_scalar, store
from ..compile.simd_types import LANES
from ..emissions import ROWS, Scaling
from ..states import Search, States

BITS_PER_NAT = 1 / math.log(2)
IMPOSSIBLE = -1e30  # finite, so that differences of scores are never NaN
FIT = 2 * PANEL  # a frame's log densities and slope terms, for one panel of states
BLOCK = 8  # frames whose best segment scores stay in the first cache


class Tables(NamedTuple):
    scaling: Scaling
    density_weights: np.ndarray  # (panels, 1 + 2D, PANEL)
    slope_weights: np.ndarray  # (panels, 1 + D, PANEL), or (panels, 1, PANEL) without slopes
    offsets: np.ndarray  # (panels, τ, PANEL): the part of a segment's score that no frame affects
    beam: float

    @classmethod
    def of(cls, states: States, search: Search) -> Self:
        scaling, scale = Scaling.of(states), search.scale * BITS_PER_NAT
        offsets = segment_offsets(states, search)
        sloped = offsets.shape[1] > 1 and states.slopes.any()
        slopes = emissions.slope_weights(states, scaling) if sloped else np.zeros((len(offsets), 1))
        return cls(
            scaling,
            emissions.panels(scale * emissions.density_weights(states, scaling)),
            emissions.panels(scale * slopes),
            emissions.panels(offsets, IMPOSSIBLE),
            search.beam * BITS_PER_NAT,
        )


def segment_offsets(states: States, search: Search) -> np.ndarray:
    """Returns (S, τ) offsets in bits, without the last durations if no state may have them."""
    # Single frames are never pruned, so that every utterance keeps a path.
    priors = emissions.segment_priors(states, search, np.arange(states.max_duration) == 0)
    n_durations = np.flatnonzero(np.isfinite(priors).any(axis=0)).max(initial=0) + 1
    return np.maximum(priors[:, :n_durations] * BITS_PER_NAT, IMPOSSIBLE)


class Totals(NamedTuple):
    """The arrays of `Statistics`, for kernels to add to."""

    segments: np.ndarray
    sums: np.ndarray
    moments: np.ndarray
    squares: np.ndarray


class Window(NamedTuple):
    """A run of frames, and how well the states fit them."""

    expanded: np.ndarray  # (rows, ≥ 2D)
    fits: np.ndarray  # (panels, rows, FIT)
    tops: np.ndarray  # (panels + 1, BLOCK, τ, LANES): the best scores of each panel, and of all
    scores: np.ndarray  # (τ, PANEL): of one panel's segments that end with one frame

    @classmethod
    def of(cls, n_rows: int, n_panels: int, n_features: int, max_duration: int) -> Self:
        n_rows = simd.padded(n_rows, ROWS)
        return cls(
            emissions.expansion_buffer(n_rows, n_features),
            simd.aligned((n_panels, n_rows, FIT)),
            simd.aligned((n_panels + 1, BLOCK, max_duration, LANES)),
            simd.aligned((max_duration, PANEL)),
        )


@lean_helper
def fill_window(frames: np.ndarray, origin: int, stop: int, tables: Tables, window: Window) -> None:
    """Puts frame `origin` in the window's first row, and so on up to `stop`."""
    simd.no_unrolling()
    expanded, fits = window.expanded, window.fits
    emissions.expand(frames, origin, stop - origin, tables.scaling, expanded)
    for part in range(2):
        weights = tables.slope_weights if part else tables.density_weights
        emissions.multiply(
            expanded, stop - origin, weights, fits, part * PANEL, FIT, fits.shape[1] * FIT
        )


@lean_helper
def _lengthen(
    fits: np.ndarray, at: int, total: Vector, slope_sum: Vector, half: Vector
) -> tuple[Vector, Vector, Vector]:
    """Puts one more frame, at `at` in `fits`, before a panel of segments of `2 * half` frames.

    `total` is Σ (log density + u * slope term). The new frame has u = -half, and every other u
    grows by 1/2.
    """
    slope_term = load_panel(fits, at + PANEL)
    total += fma(slope_sum, 0.5, load_panel(fits, at) - simd.repeat(half) * slope_term)
    return total, slope_sum + slope_term, half + 0.5


@lean_helper
def fill_scores(panel: int, row: int, longest: int, offsets: np.ndarray, window: Window) -> None:
    """Scores a panel's segments of 1 to `longest` frames whose last frame is in `row`."""
    simd.no_unrolling()
    fits, half = window.fits, simd.broadcast(0)
    total = slope_sum = simd.zero_panel()
    for back in range(longest):
        at = (panel * fits.shape[1] + row - back) * FIT
        total, slope_sum, half = _lengthen(fits, at, total, slope_sum, half)
        scores = total + load_panel(offsets, (panel * offsets.shape[1] + back) * PANEL)
        store(window.scores, back * PANEL, scores)


@lean_helper
def fill_tops(
    longest: np.ndarray, first: int, stop: int, origin: int, offsets: np.ndarray, window: Window
) -> None:
    """Does as `fill_scores` for all panels and a block of last frames, but keeps only maxima."""
    simd.no_unrolling()
    fits, tops, (n_panels, max_duration, _) = window.fits, window.tops, offsets.shape
    size = BLOCK * max_duration * LANES
    for at in range(n_panels * size, tops.size, LANES):
        store(tops, at, simd.broadcast(IMPOSSIBLE))
    for panel in range(n_panels):
        for last in range(first, stop):
            row, half = panel * fits.shape[1] + last - origin, simd.broadcast(0)
            total = slope_sum = simd.zero_panel()
            for back in range(longest[last]):
                total, slope_sum, half = _lengthen(fits, (row - back) * FIT, total, slope_sum, half)
                scores = total + load_panel(offsets, (panel * max_duration + back) * PANEL)
                top, at = simd.fold_max(scores), ((last - first) * max_duration + back) * LANES
                store(tops, panel * size + at, top)
                at += n_panels * size
                store(tops, at, simd.maximum(top, load(tops, at)))


@lean_helper
def top_of(tops: np.ndarray, place: int, back: int, panel: int) -> Vector:
    """Returns a panel's best scores for the `back + 1` frames up to a block's frame `place`."""
    return load(tops, ((panel * BLOCK + place) * tops.shape[2] + back) * LANES)


@lean_helper
def peak_of(tops: np.ndarray, place: int, back: int) -> float:
    """Returns the best score of any state for the `back + 1` frames up to frame `place`."""
    return simd.reduce_max(top_of(tops, place, back, len(tops) - 1))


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
    simd.no_unrolling()
    n_features = totals.sums.shape[1]
    for k in range(n_features):
        centre, deviation = np.float64(scaling.centre[k]), 1 / np.float64(scaling.factor[k])
        centred = deviation * load_scalar(standardised, start + k * step)
        totals.sums[state, k] += centred + n_frames * centre
        if squares:
            square = (
                deviation * deviation * load_scalar(standardised, start + (n_features + k) * step)
            )
            totals.squares[state, k] += square + centre * (2 * centred + n_frames * centre)
