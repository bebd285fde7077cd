"""Scores every segment in every state, a window of frames at a time, for both kinds of search."""

from typing import NamedTuple, Self

import numpy as np

from .. import emissions
from ..compile import simd
from ..compile.jit import lean_helper
from ..compile.simd import PANEL, Vector, fma, load, load_panel, store
from ..compile.simd_types import LANES
from ..emissions import ROWS
from .tables import IMPOSSIBLE, Tables

FIT = 2 * PANEL  # a frame's log densities and slope terms, for one panel of states
WINDOW = 4 * ROWS  # frames of one product
BLOCK = 2  # frames whose segments' scores stay in the first cache


class Window(NamedTuple):
    """A run of frames, and how well the states fit them and the τ - 1 frames before."""

    expanded: np.ndarray  # (WINDOW, ≥ 2D)
    fits: np.ndarray  # (panels, τ - 1 + WINDOW, FIT)
    # Of the segments that end with the frames of one block:
    scores: np.ndarray  # (BLOCK, panels, τ, PANEL)
    tops: np.ndarray  # (BLOCK, panels + 1, τ, LANES): the best scores of each panel, and of all

    @classmethod
    def of(cls, n_panels: int, n_features: int, max_duration: int) -> Self:
        return cls(
            emissions.expansion_buffer(WINDOW, n_features),
            simd.aligned((n_panels, max_duration - 1 + WINDOW, FIT)),
            simd.aligned((BLOCK, n_panels, max_duration, PANEL)),
            simd.aligned((BLOCK, n_panels + 1, max_duration, LANES)),
        )


@lean_helper
def fill_window(frames: np.ndarray, start: int, stop: int, tables: Tables, window: Window) -> None:
    """Moves on to the frames from `start` to `stop`, which follow those of a full window."""
    simd.no_unrolling()
    expanded, fits = window.expanded, window.fits
    step = fits.shape[1] * FIT
    history = step - WINDOW * FIT
    for first in range(0, fits.size, step):
        for at in range(first, first + history, PANEL):
            store(fits, at, load_panel(fits, at + WINDOW * FIT))
    emissions.expand(frames, start, stop - start, tables.scaling, expanded)
    for part in range(2):
        weights = tables.slope_weights if part else tables.density_weights
        emissions.multiply(expanded, stop - start, weights, fits, history + part * PANEL, FIT, step)


@lean_helper
def score_block(
    longest: np.ndarray, first: int, stop: int, start: int, offsets: np.ndarray, window: Window
) -> None:
    """Scores the segments that end with frames `first` to `stop`, in a window from `start` on."""
    simd.no_unrolling()
    _, fits, scores, tops = window
    n_panels, max_duration, _ = offsets.shape
    for place in range(stop - first):
        of_all = (place * (n_panels + 1) + n_panels) * max_duration
        for back in range(max_duration):
            store(tops, (of_all + back) * LANES, simd.broadcast(IMPOSSIBLE))
    for panel in range(n_panels):
        for place in range(stop - first):
            row = panel * fits.shape[1] + max_duration - 1 + first - start + place
            of_scores = (place * n_panels + panel) * max_duration
            of_tops = (place * (n_panels + 1) + panel) * max_duration
            of_all = (place * (n_panels + 1) + n_panels) * max_duration
            total = slope_sum = simd.zero_panel()
            half = simd.broadcast(0)
            for back in range(longest[first + place]):
                # `total` is Σ (log density + u * slope term). Each frame that is put before the
                # segment has u = -half, and adds 1/2 to every other u.
                at = (row - back) * FIT
                slope_term = load_panel(fits, at + PANEL)
                total += fma(slope_sum, 0.5, load_panel(fits, at) - simd.repeat(half) * slope_term)
                slope_sum += slope_term
                half += 0.5
                found = total + load_panel(offsets, (panel * max_duration + back) * PANEL)
                store(scores, (of_scores + back) * PANEL, found)
                top, at = simd.fold_max(found), (of_all + back) * LANES
                store(tops, (of_tops + back) * LANES, top)
                store(tops, at, simd.maximum(top, load(tops, at)))


@lean_helper
def scores_of(scores: np.ndarray, place: int, back: int, panel: int) -> Vector:
    """Returns a panel's scores for the `back + 1` frames up to a block's frame `place`."""
    _, n_panels, max_duration, _ = scores.shape
    return load_panel(scores, ((place * n_panels + panel) * max_duration + back) * PANEL)


@lean_helper
def top_of(tops: np.ndarray, place: int, back: int, panel: int) -> Vector:
    """Returns the lane-wise best of `scores_of`."""
    return load(tops, ((place * tops.shape[1] + panel) * tops.shape[2] + back) * LANES)


@lean_helper
def peak_of(tops: np.ndarray, place: int, back: int) -> float:
    """Returns the best score of any state for the `back + 1` frames up to frame `place`."""
    return simd.reduce_max(top_of(tops, place, back, tops.shape[1] - 1))
