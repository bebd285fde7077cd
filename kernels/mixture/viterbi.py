"""Finds the best path through a mixture, by Viterbi's algorithm.

    best[e] = max over d of  best[e - d] + max over i of segment(i, e - d, d)

The inner maximum needs nothing from the path, so it is taken for a block of frames at a time.
"""

import numpy as np

from ..compile import simd
from ..compile.jit import lean_helper, lean_kernel
from ..compile.simd import PANEL
from ..compile.simd_types import LANES
from .segments import WINDOW, Window, fill_window, peak_of, score_block, score_panel, top_of
from .tables import Tables
from .tally import Totals

BLOCK = 8  # frames whose segments' best scores are kept at once


def workspace(n_panels: int, n_features: int, max_duration: int) -> Window:
    return Window.of(n_panels, n_features, max_duration, block=BLOCK, keep=False)


@lean_helper
def _extend_paths(
    longest: np.ndarray,
    first: int,
    stop: int,
    start: int,
    tables: Tables,
    window: Window,
    best: np.ndarray,
    path: np.ndarray,
) -> None:
    """Notes the duration and state of the best segment to end with each frame of a block."""
    simd.no_unrolling()
    tops = window.tops
    for last in range(first, stop):
        place, score, chosen = last - first, -np.inf, 0
        for back in range(longest[last] - 1, -1, -1):
            candidate = best[last - back] + peak_of(tops, place, back)
            chosen = back if candidate >= score else chosen
            score = max(score, candidate)
        top, winner = peak_of(tops, place, chosen), 0
        for panel in range(len(window.fits) - 1, -1, -1):
            winner = panel if simd.bits(top_of(tops, place, chosen, panel) == top) else winner
        best[last + 1], path[0, last], path[1, last] = score, chosen + 1, winner
    for last in range(first, stop):
        duration, panel = path[0, last], path[1, last]
        score_panel(panel, last - start, last - first, duration, 0 * panel, tables, window)
        scores = simd.load_panel(window.scores, (duration - 1) * PANEL)
        path[1, last] = panel * PANEL + simd.lowest_bit(
            simd.bits(scores == simd.reduce_max(scores))
        )


@lean_kernel
def decode(
    frames: np.ndarray,
    longest: np.ndarray,
    tables: Tables,
    window: Window,
    best: np.ndarray,
    path: np.ndarray,
) -> int:
    """Fills `best` (T + 1,), and ends `path` (2, T) with the segments' durations and states.

    Returns the column of the first segment.
    """
    simd.no_unrolling()
    n_frames, best[0] = len(frames), 0
    for start in range(0, n_frames, WINDOW):
        stop = min(start + WINDOW, n_frames)
        fill_window(frames, start, stop, tables, window)
        for first in range(start, stop, BLOCK):
            end = min(first + BLOCK, stop)
            score_block(longest, first, end, start, tables, window)
            _extend_paths(longest, first, end, start, tables, window, best, path)
    column, last = n_frames, n_frames - 1
    while last >= 0:
        column -= 1
        path[0, column], path[1, column] = path[0, last], path[1, last]
        last -= path[0, column]
    return column


@lean_kernel
def accumulate(
    frames: np.ndarray, durations: np.ndarray, states: np.ndarray, totals: Totals, squares: bool
) -> None:
    """Adds the statistics of consecutive segments."""
    simd.no_unrolling()
    start, n_features = 0, frames.shape[1]
    for segment in range(len(states)):
        duration, state = durations[segment], states[segment]
        totals.segments[state, duration - 1] += 1
        for k in range(0, n_features, LANES):
            at, left = state * n_features + k, n_features - k
            sums = simd.load_first(totals.sums, at, left)
            moments = simd.load_first(totals.moments, at, left)
            squared = simd.load_first(totals.squares, at, left)
            for j in range(duration):
                y = simd.widen(simd.load_first(frames, (start + j) * n_features + k, left))
                sums += y
                moments += (j - (duration - 1) / 2) * y
                squared += y * y
            simd.store_first(totals.sums, at, left, sums)
            simd.store_first(totals.moments, at, left, moments)
            if squares:
                simd.store_first(totals.squares, at, left, squared)
        start += duration
