"""Finds the best path through a mixture, by Viterbi's algorithm.

    best[e] = max over d of  best[e - d] + max over i of segment(i, e - d, d)

The inner maximum needs nothing from the path, so it is taken for a block of frames at a time.
"""

import numpy as np

from ..compile import simd
from ..compile.jit import lean_helper, lean_kernel
from ..compile.simd import PANEL
from .tables import (
    BLOCK,
    Tables,
    Totals,
    Window,
    fill_scores,
    fill_tops,
    fill_window,
    peak_of,
    top_of,
)


def workspace(n_panels: int, n_features: int, max_duration: int) -> Window:
    return Window.of(96 + 12 * max_duration, n_panels, n_features, max_duration)


@lean_helper
def _extend_paths(
    longest: np.ndarray, first: int, stop: int, tops: np.ndarray, best: np.ndarray, path: np.ndarray
) -> None:
    """Notes the duration and panel of the best segment to end with each frame of a block."""
    for last in range(first, stop):
        score, chosen = -np.inf, 0
        for back in range(longest[last] - 1, -1, -1):
            candidate = best[last - back] + peak_of(tops, last - first, back)
            chosen = back if candidate >= score else chosen
            score = max(score, candidate)
        top, winner = peak_of(tops, last - first, chosen), 0
        for panel in range(len(tops) - 2, -1, -1):
            winner = (
                panel if simd.bits(top_of(tops, last - first, chosen, panel) == top) else winner
            )
        best[last + 1], path[0, last], path[1, last] = score, chosen + 1, winner


@lean_helper
def _best_state(panel: int, row: int, duration: int, offsets: np.ndarray, window: Window) -> int:
    fill_scores(panel, row, duration, offsets, window)
    scores = simd.load_panel(window.scores, (duration - 1) * PANEL)
    return panel * PANEL + simd.lowest_bit(simd.bits(scores == simd.reduce_max(scores)))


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
    n_frames, history = len(frames), tables.offsets.shape[1] - 1
    span = window.fits.shape[1] - history
    best[0] = 0
    for start in range(0, n_frames, span):
        origin, stop = max(start - history, 0), min(start + span, n_frames)
        fill_window(frames, origin, stop, tables, window)
        for first in range(start, stop, BLOCK):
            end = min(first + BLOCK, stop)
            fill_tops(longest, first, end, origin, tables.offsets, window)
            _extend_paths(longest, first, end, window.tops, best, path)
            for last in range(first, end):
                duration, panel = path[0, last], path[1, last]
                path[1, last] = _best_state(panel, last - origin, duration, tables.offsets, window)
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
    start = 0
    for segment in range(len(states)):
        duration, state = durations[segment], states[segment]
        totals.segments[state, duration - 1] += 1
        for j in range(duration):
            for k in range(frames.shape[1]):
                y = np.float64(frames[start + j, k])
                totals.sums[state, k] += y
                totals.moments[state, k] += (j - (duration - 1) / 2) * y
                if squares:
                    totals.squares[state, k] += y * y
        start += duration
