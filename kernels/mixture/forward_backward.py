"""Sums over all paths through a mixture, and gathers the Baum-Welch statistics.

    forward[e] = log Σ over d and i of  exp(forward[e - d] + segment(i, e - d, d))

Each term's share of that sum is the posterior of its segment, given that one ends at e. So the
backward pass of Baum-Welch needs no scores: the posterior of a boundary at e is divided among the
boundaries before it, in those shares. It also soon forgets where it began, so it can begin at the
end of every window of frames, while the window's products are still at hand.
"""

from typing import NamedTuple

import numpy as np

from ..compile import simd
from ..compile.jit import lean_helper, lean_kernel
from ..compile.simd import PANEL, exp2_term, fma, load, load_panel, store
from ..compile.simd_types import LANES
from ..emissions import ROWS, store_tile, tile
from .tables import (
    BLOCK,
    Tables,
    Totals,
    Window,
    add_sums,
    fill_scores,
    fill_tops,
    fill_window,
    peak_of,
    top_of,
)

FAINT = 20.0  # bits below a frame's best term, from which on a whole panel of terms is skipped
UNLIKELY = 1e-7  # a segment with a lower posterior, all states together, is not counted
SETTLED = 1e-6  # how far later frames may still move the posterior of a boundary


class Workspace(NamedTuple):
    window: Window
    # By the row of a segment's last frame. One state's term is `gain * 2^(score - shift)`.
    shifts: np.ndarray  # (rows, τ)
    gains: np.ndarray  # (rows,)
    shares: np.ndarray  # (rows, τ): the terms of all states together
    reach: np.ndarray  # (rows, panels): the longest segment that is not skipped
    masses: np.ndarray  # (τ, LANES): one row's shares, while they are summed
    candidates: np.ndarray  # (rows, ≥ τ): boundaries' posteriors, a column for each start
    # For one panel of states:
    counts: np.ndarray  # (τ, PANEL): of segments, by duration
    occupancy: np.ndarray  # (2, rows, PANEL): each frame's state posteriors, and those times u
    sums: np.ndarray  # (2, ≥ 2D, PANEL): those, times [y, y²]


def workspace(n_panels: int, n_features: int, max_duration: int) -> Workspace:
    window = Window.of(192 + 32 * max_duration, n_panels, n_features, max_duration)
    n_rows = window.fits.shape[1]
    return Workspace(
        window,
        shifts=simd.aligned((n_rows, max_duration)),
        gains=simd.aligned(n_rows),
        shares=simd.aligned((n_rows, max_duration)),
        reach=np.zeros((n_rows, n_panels), np.int64),
        masses=simd.aligned((max_duration, LANES)),
        candidates=simd.aligned((n_rows, simd.padded(max_duration))),
        counts=simd.aligned((max_duration, PANEL)),
        occupancy=simd.aligned((2, n_rows, PANEL)),
        sums=simd.aligned((2, simd.padded(2 * n_features, ROWS), PANEL)),
    )


@lean_helper
def _add(array: np.ndarray, at: int, panel: simd.Vector) -> None:
    store(array, at, load_panel(array, at) + panel)


@lean_helper
def _select_terms(
    last: int,
    place: int,
    row: int,
    longest: int,
    beam: float,
    space: Workspace,
    forward: np.ndarray,
) -> float:
    """Returns a frame's best term, and sets its shifts to make that 1. Sets its reach."""
    tops, shifts, best = space.window.tops, space.shifts, -np.inf
    for back in range(longest):
        shifts[row, back] = peak = peak_of(tops, place, back)
        best = max(best, forward[last - back] + peak)
    for back in range(longest):
        gap = best - (forward[last - back] + shifts[row, back])
        shifts[row, back] += gap if gap <= beam else np.inf
    for panel in range(len(tops) - 1):
        reach = 0
        for back in range(longest):
            matters = top_of(tops, place, back, panel) - shifts[row, back] > -FAINT
            reach = back + 1 if simd.bits(matters) else reach
        space.reach[row, panel] = reach
    return best


@lean_helper
def _sum_terms(row: int, longest: int, offsets: np.ndarray, space: Workspace) -> np.float32:
    """Returns the sum of a frame's shifted terms, and sets its shares and gain."""
    masses, shares, total = space.masses, space.shares, np.float32(0)
    for back in range(longest):
        store(masses, back * LANES, simd.broadcast(0))
    for panel in range(len(offsets)):
        fill_scores(panel, row, space.reach[row, panel], offsets, space.window)
        for back in range(space.reach[row, panel]):
            scores = load_panel(space.window.scores, back * PANEL)
            mass = simd.fold_sum(exp2_term(scores - space.shifts[row, back]))
            store(masses, back * LANES, load(masses, back * LANES) + mass)
    for back in range(longest):
        shares[row, back] = simd.reduce_sum(load(masses, back * LANES))
        total += shares[row, back]
    space.gains[row] = gain = np.float32(1) / total
    for back in range(longest):
        shares[row, back] *= gain
    return total


@lean_helper
def _go_forward(
    longest: np.ndarray,
    start: int,
    stop: int,
    origin: int,
    tables: Tables,
    space: Workspace,
    forward: np.ndarray,
) -> None:
    for first in range(start, stop, BLOCK):
        end = min(first + BLOCK, stop)
        fill_tops(longest, first, end, origin, tables.offsets, space.window)
        for last in range(first, end):
            row, limit = last - origin, longest[last]
            best = _select_terms(last, last - first, row, limit, tables.beam, space, forward)
            forward[last + 1] = best + np.log2(_sum_terms(row, limit, tables.offsets, space))


@lean_helper
def _settle(
    longest: np.ndarray,
    start: int,
    stop: int,
    origin: int,
    space: Workspace,
    posteriors: np.ndarray,
) -> int:
    """Returns the last boundary whose posterior no frame from `stop` on changes, or `start`.

    The segment that holds frame `stop` began at one of τ boundaries. This goes back from each of
    them until they agree, and writes what they agree on to `posteriors`.
    """
    candidates, shares = space.candidates, space.shares
    max_duration, width = shares.shape[1], candidates.shape[1]
    n_ways = longest[stop] if stop < len(longest) else 1
    for back in range(max_duration):
        for way in range(width):
            candidates[back, way] = 1 if back == min(way, n_ways - 1) else 0
    for lag in range((stop - start + 1) // 2):
        boundary, disagreement = stop - lag, simd.broadcast(0)
        for back in range(lag, lag + max_duration):
            for way in range(0, width, LANES):
                difference = load(candidates, back * width + way) - candidates[back, 0]
                disagreement = fma(difference, difference, disagreement)
        if simd.reduce_max(disagreement) < SETTLED * SETTLED:
            for back in range(min(max_duration, boundary)):
                posteriors[boundary - back] = candidates[lag + back, 0]
            return boundary
        for way in range(0, width, LANES):
            store(candidates, (lag + max_duration) * width + way, simd.broadcast(0))
            posterior = load(candidates, lag * width + way)
            for back in range(longest[boundary - 1]):
                at = (lag + 1 + back) * width + way
                share = shares[boundary - 1 - origin, back]
                store(candidates, at, fma(posterior, share, load(candidates, at)))
    return start


@lean_helper
def _go_backward(
    longest: np.ndarray,
    start: int,
    stop: int,
    origin: int,
    space: Workspace,
    posteriors: np.ndarray,
) -> None:
    """Completes the boundaries' `posteriors`, and scales the segments' terms to posteriors."""
    for last in range(stop - 1, start - 1, -1):
        row, posterior, counted = last - origin, posteriors[last + 1], 0
        for back in range(longest[last]):
            share = posterior * space.shares[row, back]
            posteriors[last - back] += share
            counted = back + 1 if share > UNLIKELY else counted
        space.gains[row] *= posterior
        for panel in range(space.reach.shape[1]):
            space.reach[row, panel] = min(space.reach[row, panel], counted)


@lean_helper
def _occupy(panel: int, first_row: int, n_rows: int, offsets: np.ndarray, space: Workspace) -> None:
    """Fills `occupancy` and `counts`, from the segments that end in `first_row` or later."""
    terms, counts, occupancy = space.window.scores, space.counts, space.occupancy
    moments, zero = occupancy.shape[1] * PANEL, simd.zero_panel()
    for back in range(len(counts)):
        store(counts, back * PANEL, zero)
    for row in range(n_rows):
        store(occupancy, row * PANEL, zero)
        store(occupancy, moments + row * PANEL, zero)
        reach, gain = space.reach[row, panel] if row >= first_row else 0, space.gains[row]
        fill_scores(panel, row, reach, offsets, space.window)
        for back in range(reach):
            scores = load_panel(terms, back * PANEL)
            store(terms, back * PANEL, exp2_term(scores - space.shifts[row, back]) * gain)
        # From the longest segment's first frame on, each frame is in one segment more, which has
        # it at u = -half, and in the longer ones at a u that is 1 more than the last frame's.
        covering, moment, half = zero, zero, simd.broadcast(reach / 2)
        for back in range(reach - 1, -1, -1):
            posterior, at = load_panel(terms, back * PANEL), (row - back) * PANEL
            half -= 0.5
            moment += covering - simd.repeat(half) * posterior
            covering += posterior
            _add(counts, back * PANEL, posterior)
            _add(occupancy, at, covering)
            _add(occupancy, moments + at, moment)


@lean_helper
def _gather(
    panel: int, n_rows: int, tables: Tables, space: Workspace, totals: Totals, squares: bool
) -> None:
    """Adds a panel's occupancy, times the frames, to the totals."""
    expanded, occupancy, sums = space.window.expanded, space.occupancy, space.sums
    n_states, n_features = totals.sums.shape
    width, zero = expanded.shape[1], simd.zero_panel()
    for part in range(2 if len(space.counts) > 1 else 1):
        start = part * occupancy.shape[1] * PANEL
        for k in range(0, 2 * n_features if squares and part == 0 else n_features, ROWS):
            products = tile(expanded, k, 1, width, occupancy, start, n_rows, zero)
            store_tile(sums, (part * sums.shape[1] + k) * PANEL, PANEL, products)
    for lane in range(min(PANEL, n_states - panel * PANEL)):
        state, n_frames = panel * PANEL + lane, 0.0
        for back in range(len(space.counts)):
            totals.segments[state, back] += space.counts[back, lane]
            n_frames += (back + 1) * np.float64(space.counts[back, lane])
        add_sums(totals, state, n_frames, sums, lane, PANEL, tables.scaling, squares)
        for k in range(n_features):
            totals.moments[state, k] += sums[1, k, lane] / tables.scaling.factor[k]


@lean_kernel
def sum_paths(
    frames: np.ndarray,
    longest: np.ndarray,
    tables: Tables,
    space: Workspace,
    forward: np.ndarray,
    posteriors: np.ndarray,
    totals: Totals,
    squares: bool,
) -> None:
    """Fills `forward` (T + 1,) and adds to `totals` if it has states. `posteriors` start at 0."""
    simd.no_unrolling()
    n_frames, history = len(frames), tables.offsets.shape[1] - 1
    span = space.window.fits.shape[1] - history
    # Frames before `done` are counted. Windows that did not settle are passed over, and made
    # again on the way back from the next one that does, which settled at `settled`.
    start = done = settled = 0 * n_frames  # Numba would compile each helper for a literal 0 too
    while done < n_frames:
        origin, stop = max(start - history, 0), min(start + span, n_frames)
        fill_window(frames, origin, stop, tables, space.window)
        _go_forward(longest, start, stop, origin, tables, space, forward)
        if len(totals.sums) == 0 or not forward[stop] > -np.inf:
            start = done = stop
            continue
        if start >= settled:
            boundary = _settle(longest, start, stop, origin, space, posteriors)
            if boundary == start:
                start = stop
                continue
            settled = stop = boundary
        _go_backward(longest, start, stop, origin, space, posteriors)
        for panel in range(len(tables.offsets)):
            _occupy(panel, start - origin, stop - origin, tables.offsets, space)
            _gather(panel, stop - origin, tables, space, totals, squares)
        if start > done:
            start -= span
        else:
            start = done = settled
