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


class Window(NamedTuple):
    """A run of frames, and how well the states fit them and the τ - 1 frames before."""

    expanded: np.ndarray  # (WINDOW, ≥ 2D)
    fits: np.ndarray  # (panels, τ - 1 + WINDOW, FIT)
    # Of the segments that end with the frames of one block, which stay in the first cache:
    tops: np.ndarray  # (block, panels + 1, τ, LANES): the best scores of each panel, and of all
    scores: np.ndarray  # (block, panels, τ, PANEL) if they are kept, or else (1, 1, τ, PANEL)

    @classmethod
    def of(
        cls, n_panels: int, n_features: int, max_duration: int, *, block: int, keep: bool
    ) -> Self:
        return cls(
            emissions.expansion_buffer(WINDOW, n_features),
            simd.aligned((n_panels, max_duration - 1 + WINDOW, FIT)),
            simd.aligned((block, n_panels + 1, max_duration, LANES)),
            simd.aligned(
                (block, n_panels, max_duration, PANEL) if keep else (1, 1, max_duration, PANEL)
            ),
        )


@lean_helper
def _has_slopes(tables: Tables) -> bool:
    return tables.slope_weights.shape[1] > 1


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
    for part in range(2 if _has_slopes(tables) else 1):
        weights = tables.slope_weights if part else tables.density_weights
        emissions.multiply(expanded, stop - start, weights, fits, history + part * PANEL, FIT, step)


@lean_helper
def score_panel(
    panel: int, frame: int, place: int, longest: int, slot: int, tables: Tables, window: Window
) -> None:
    """Scores the segments that end with a window's `frame`, which is at `place` in its block.

    It notes their tops, and keeps the scores themselves in a `slot` that is not negative.
    """
    # LLVM is left to unroll, since it then also moves the two conditions out of the loop.
    _, fits, tops, scores = window
    offsets, sloped = tables.offsets, _has_slopes(tables)
    n_panels, max_duration, _ = offsets.shape
    row = panel * fits.shape[1] + max_duration - 1 + frame
    of_panel = (place * (n_panels + 1) + panel) * max_duration
    of_all = (place * (n_panels + 1) + n_panels) * max_duration
    total = slope_sum = simd.zero_panel()
    half = simd.broadcast(0)
    for back in range(longest):
        at = (row - back) * FIT
        added = load_panel(fits, at)
        if sloped:
            # `total` is Σ (log density + u * slope term). Each frame that is put before the
            # segment has u = -half, and adds 1/2 to every other u.
            slope_term = load_panel(fits, at + PANEL)
            added = fma(slope_sum, 0.5, added - simd.repeat(half) * slope_term)
            slope_sum += slope_term
            half += 0.5
        total += added
        found = total + load_panel(offsets, (panel * max_duration + back) * PANEL)
        if slot >= 0:
            store(scores, (slot * max_duration + back) * PANEL, found)
        top, at = simd.fold_max(found), (of_all + back) * LANES
        store(tops, (of_panel + back) * LANES, top)
        store(tops, at, simd.maximum(top, load(tops, at)))


@lean_helper
def score_block(
    longest: np.ndarray, first: int, stop: int, start: int, tables: Tables, window: Window
) -> None:
    """Scores the segments that end with frames `first` to `stop`, in a window from `start` on."""
    simd.no_unrolling()
    (n_panels, max_duration, _), keep = tables.offsets.shape, len(window.scores) > 1
    for place in range(stop - first):
        of_all = (place * (n_panels + 1) + n_panels) * max_duration
        for back in range(max_duration):
            store(window.tops, (of_all + back) * LANES, simd.broadcast(IMPOSSIBLE))
    for panel in range(n_panels):
        for last in range(first, stop):
            place = last - first
            slot = place * n_panels + panel if keep else -1
            score_panel(panel, last - start, place, longest[last], slot, tables, window)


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
