"""The best path through a mixture.

    best[e] = max over d of  best[e - d] + max over i of segment(i, e - d, d)

The inner maximum needs nothing from the path, so it is taken for a block of frames at a time.
"""

from typing import NamedTuple, Self

import numpy as np

from .. import simd
from ..jit import lean_helper, lean_kernel
from ..simd import LANES, PANEL, load, load_panel, store
from .tables import FIT, IMPOSSIBLE, Tables, Totals, Window, fill_window, lengthen

BLOCK = 24  # frames whose maxima stay in the first cache


class Workspace(NamedTuple):
    window: Window
    tops: np.ndarray  # (BLOCK, τ, 2, LANES): each lane's best score, and the panel that gave it

    @classmethod
    def of(cls, n_panels: int, n_features: int, max_duration: int) -> Self:
        window = Window.of(96 + 12 * max_duration, n_panels, n_features)
        return cls(window, simd.aligned((BLOCK, max_duration, 2, LANES)))


@lean_helper
def _best_segments(
    longest: np.ndarray, first: int, stop: int, origin: int, tables: Tables, space: Workspace
) -> None:
    """Fills `tops` for the segments whose last frames are `first` to `stop`."""
    offsets, fits, tops = tables.offsets, space.window.fits, space.tops
    n_panels, max_duration, _ = offsets.shape
    for at in range(0, tops.size, 2 * LANES):
        store(tops, at, simd.broadcast(IMPOSSIBLE))
        store(tops, at + LANES, simd.broadcast(0))
    for panel in range(n_panels):
        for last in range(first, stop):
            row = panel * fits.shape[1] + last - origin
            total = tilt_sum = simd.zero_panel()
            half = simd.broadcast(0)
            for back in range(longest[last]):
                total, tilt_sum, half = lengthen(fits, (row - back) * FIT, total, tilt_sum, half)
                scores = total + load_panel(offsets, (panel * max_duration + back) * PANEL)
                at = ((last - first) * max_duration + back) * 2 * LANES
                top, so_far = simd.fold_max(scores), load(tops, at)
                store(tops, at, simd.maximum(top, so_far))
                store(tops, at + LANES, simd.select(top > so_far, panel, load(tops, at + LANES)))


@lean_helper
def _best_state(row: int, duration: int, panel: int, offsets: np.ndarray, fits: np.ndarray) -> int:
    """The best of a panel's states, for the segment whose last frame is in `row`."""
    total = tilt_sum = simd.zero_panel()
    half = simd.broadcast(0)
    for back in range(duration):
        at = (panel * fits.shape[1] + row - back) * FIT
        total, tilt_sum, half = lengthen(fits, at, total, tilt_sum, half)
    scores = total + load_panel(offsets, (panel * offsets.shape[1] + duration - 1) * PANEL)
    return panel * PANEL + simd.lowest_bit(simd.bits(scores == simd.reduce_max(scores)))


@lean_helper
def _extend_paths(
    longest: np.ndarray,
    first: int,
    stop: int,
    tops: np.ndarray,
    best: np.ndarray,
    path: np.ndarray,
) -> None:
    """Notes the duration and panel of the best segment to end at each frame."""
    for last in range(first, stop):
        at = (last - first) * tops.shape[1] * 2 * LANES
        score, chosen = -np.inf, 0
        for back in range(longest[last] - 1, -1, -1):
            candidate = best[last - back] + simd.reduce_max(load(tops, at + back * 2 * LANES))
            chosen = back if candidate >= score else chosen
            score = max(score, candidate)
        top = load(tops, at + chosen * 2 * LANES)
        panels = load(tops, at + (chosen * 2 + 1) * LANES)
        best[last + 1], path[0, last] = score, chosen + 1
        path[1, last] = simd.reduce_max(simd.select(top == simd.reduce_max(top), panels, 0))


@lean_kernel
def decode(
    frames: np.ndarray,
    longest: np.ndarray,
    tables: Tables,
    space: Workspace,
    best: np.ndarray,
    path: np.ndarray,
) -> int:
    """Fills `best` (T + 1,), and ends `path` (2, T) with the segments' durations and states.

    Returns the column of the first segment.
    """
    n_frames, history = len(frames), tables.offsets.shape[1] - 1
    fits = space.window.fits
    best[0] = 0
    for start in range(0, n_frames, fits.shape[1] - history):
        origin, end = max(start - history, 0), min(start + fits.shape[1] - history, n_frames)
        fill_window(frames, origin, end, tables, space.window)
        for first in range(start, end, BLOCK):
            stop = min(first + BLOCK, end)
            _best_segments(longest, first, stop, origin, tables, space)
            _extend_paths(longest, first, stop, space.tops, best, path)
            for last in range(first, stop):
                duration, panel = path[0, last], path[1, last]
                path[1, last] = _best_state(last - origin, duration, panel, tables.offsets, fits)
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
