"""The sum over all paths through a mixture, and the statistics that it implies.

    forward[e] = log Σ over d and i of  exp(forward[e - d] + segment(i, e - d, d))

Each term's share of that sum is the chance of its segment, given that one ends at e. So the way
back needs no scores: the chance of a boundary at e flows to the boundaries before it, in those
shares. It also soon forgets where it began, so it can begin at the end of every window of frames
instead of the utterance's, while the window's products are still at hand.
"""

from typing import NamedTuple, Self

import numpy as np

from .. import simd
from ..emissions import ROWS, store_tile, tile
from ..jit import lean_helper, lean_kernel
from ..simd import LANES, PANEL, exp2_above, fma, load, load_panel, store
from .tables import (
    FIT,
    IMPOSSIBLE,
    NEGLIGIBLE,
    Tables,
    Totals,
    Window,
    add_sums,
    fill_window,
    lengthen,
)

BLOCK = 24  # frames whose sums over states stay in the first cache
SETTLED = 1e-6  # how far later frames may still move the chance of a boundary
UNLIKELY = 1e-8  # the chance of a segment, all states together, below which it is not counted
PEAK, SHARE, GAIN = range(3)


class Workspace(NamedTuple):
    window: Window
    masses: np.ndarray  # (BLOCK, τ, 2, LANES): each lane's best score, and Σ 2^(score - best)
    # (rows, τ, 3), by last frame and duration: the PEAK of the states' scores, the segment's
    # SHARE, and the GAIN that turns 2^(score - peak) into a state's part of that share.
    segments: np.ndarray
    reach: np.ndarray  # (rows,): the longest segment that is counted
    flows: np.ndarray  # (rows, ≥ τ): chances of boundaries, a column for each way to begin
    chances: np.ndarray  # (2, τ, PANEL): of the segments that end at one frame, and their sum
    occupancy: np.ndarray  # (2, rows, PANEL): each frame's chance of a state, and that times u
    sums: np.ndarray  # (2, ≥ 2D, PANEL): those, times [y, y²]

    @classmethod
    def of(cls, n_panels: int, n_features: int, max_duration: int) -> Self:
        window = Window.of(192 + 32 * max_duration, n_panels, n_features)
        n_rows = window.fits.shape[1]
        return cls(
            window,
            simd.aligned((BLOCK, max_duration, 2, LANES)),
            simd.aligned((n_rows, max_duration, 3)),
            np.zeros(n_rows, np.int32),
            simd.aligned((n_rows, simd.padded(max_duration))),
            simd.aligned((2, max_duration, PANEL)),
            simd.aligned((2, n_rows, PANEL)),
            simd.aligned((2, simd.padded(2 * n_features, ROWS), PANEL)),
        )


@lean_helper
def _sum_states(
    longest: np.ndarray, first: int, stop: int, origin: int, tables: Tables, space: Workspace
) -> None:
    """Fills `masses` for the segments whose last frames are `first` to `stop`."""
    offsets, fits, masses = tables.offsets, space.window.fits, space.masses
    n_panels, max_duration, _ = offsets.shape
    for at in range(0, masses.size, 2 * LANES):
        store(masses, at, simd.broadcast(IMPOSSIBLE))
        store(masses, at + LANES, simd.broadcast(0))
    for panel in range(n_panels):
        for last in range(first, stop):
            row = panel * fits.shape[1] + last - origin
            total = tilt_sum = simd.zero_panel()
            half = simd.broadcast(0)
            for back in range(longest[last]):
                total, tilt_sum, half = lengthen(fits, (row - back) * FIT, total, tilt_sum, half)
                scores = total + load_panel(offsets, (panel * max_duration + back) * PANEL)
                at = ((last - first) * max_duration + back) * 2 * LANES
                so_far = load(masses, at)
                top = simd.maximum(simd.fold_max(scores), so_far)
                mass = simd.fold_sum(exp2_above(scores - simd.repeat(top), NEGLIGIBLE))
                mass = fma(load(masses, at + LANES), exp2_above(so_far - top, NEGLIGIBLE), mass)
                store(masses, at, top)
                store(masses, at + LANES, mass)


@lean_helper
def _sum_durations(
    longest: np.ndarray,
    first: int,
    stop: int,
    origin: int,
    beam: float,
    space: Workspace,
    forward: np.ndarray,
) -> None:
    """Extends `forward` over a block, and fills its rows of `segments`."""
    masses, segments = space.masses, space.segments
    floor = max(-beam, NEGLIGIBLE)
    for last in range(first, stop):
        for back in range(longest[last]):
            at = ((last - first) * masses.shape[1] + back) * 2 * LANES
            peak = simd.reduce_max(load(masses, at))
            mass = load(masses, at + LANES) * exp2_above(load(masses, at) - peak, NEGLIGIBLE)
            segments[last - origin, back, PEAK] = peak
            segments[last - origin, back, SHARE] = simd.reduce_sum(mass)
    for last in range(first, stop):
        row, best, total = last - origin, -np.inf, 0.0
        for back in range(longest[last]):
            best = max(best, forward[last - back] + segments[row, back, PEAK])
        for back in range(longest[last]):
            gap = forward[last - back] + segments[row, back, PEAK] - best
            gain = simd.reduce_max(exp2_above(simd.broadcast(gap), floor))
            segments[row, back, GAIN] = gain
            segments[row, back, SHARE] *= gain
            total += segments[row, back, SHARE]
        forward[last + 1] = best + np.log2(total)
        for back in range(longest[last]):
            segments[row, back, GAIN] *= 1 / total
            segments[row, back, SHARE] *= 1 / total


@lean_helper
def _settle(
    longest: np.ndarray, start: int, stop: int, origin: int, space: Workspace, chances: np.ndarray
) -> int:
    """The last boundary whose chance no frame from `stop` on can change, or else `start`.

    The segment that holds frame `stop` began at one of τ boundaries. This flows back from each of
    them until they agree, and writes what they agree on to `chances`.
    """
    flows, segments = space.flows, space.segments
    max_duration, width = segments.shape[1], flows.shape[1]
    n_ways = longest[stop] if stop < len(longest) else 1
    for back in range(max_duration):
        for way in range(width):
            flows[back, way] = back == min(way, n_ways - 1)
    for lag in range((stop - start + 1) // 2):
        boundary, discord = stop - lag, simd.broadcast(0)
        for back in range(lag, lag + max_duration):
            for way in range(0, width, LANES):
                difference = load(flows, back * width + way) - flows[back, 0]
                discord = fma(difference, difference, discord)
        if simd.reduce_max(discord) < SETTLED**2:
            for back in range(min(max_duration, boundary)):
                chances[boundary - back] = flows[lag + back, 0]
            return boundary
        for way in range(0, width, LANES):
            store(flows, (lag + max_duration) * width + way, simd.broadcast(0))
            flow = load(flows, lag * width + way)
            for back in range(longest[boundary - 1]):
                at, share = (
                    (lag + 1 + back) * width + way,
                    segments[boundary - 1 - origin, back, SHARE],
                )
                store(flows, at, fma(flow, share, load(flows, at)))
    return start


@lean_helper
def _flow_back(
    longest: np.ndarray, start: int, stop: int, origin: int, space: Workspace, chances: np.ndarray
) -> None:
    """Completes the boundaries' `chances`, and multiplies the gains by them."""
    segments, reach = space.segments, space.reach
    for last in range(stop - 1, start - 1, -1):
        row, chance, counted = last - origin, chances[last + 1], 0
        for back in range(longest[last]):
            flow = chance * segments[row, back, SHARE]
            chances[last - back] += flow
            segments[row, back, GAIN] *= chance if flow > UNLIKELY else 0.0
            counted = back + 1 if flow > UNLIKELY else counted
        reach[row] = counted


@lean_helper
def _occupy(panel: int, first_row: int, n_rows: int, tables: Tables, space: Workspace) -> None:
    """Fills `occupancy` and the sum in `chances`, for one panel of states."""
    offsets, fits, segments = tables.offsets, space.window.fits, space.segments
    chances, occupancy, reach = space.chances, space.occupancy, space.reach
    max_duration, zero = offsets.shape[1], simd.zero_panel()
    counts, moments = max_duration * PANEL, occupancy.shape[1] * PANEL
    for back in range(max_duration):
        store(chances, counts + back * PANEL, zero)
    for row in range(n_rows):
        store(occupancy, row * PANEL, zero)
        store(occupancy, moments + row * PANEL, zero)
        if row < first_row:
            continue
        total, tilt_sum, half = zero, zero, simd.broadcast(0)
        for back in range(reach[row]):
            at = (panel * fits.shape[1] + row - back) * FIT
            total, tilt_sum, half = lengthen(fits, at, total, tilt_sum, half)
            scores = total + load_panel(offsets, (panel * max_duration + back) * PANEL)
            chance = exp2_above(scores - segments[row, back, PEAK], NEGLIGIBLE)
            store(chances, back * PANEL, chance * segments[row, back, GAIN])
        # From the longest segment's first frame on, each frame is in one segment more.
        covering = moment = zero
        for back in range(reach[row] - 1, -1, -1):
            chance, at = load_panel(chances, back * PANEL), (row - back) * PANEL
            half -= 0.5
            moment += covering - simd.repeat(half) * chance
            covering += chance
            _add(chances, counts + back * PANEL, chance)
            _add(occupancy, at, covering)
            _add(occupancy, moments + at, moment)


@lean_helper
def _add(array: np.ndarray, at: int, panel: simd.Vector) -> None:
    store(array, at, load_panel(array, at) + panel)


@lean_helper
def _gather(
    panel: int, n_rows: int, tables: Tables, space: Workspace, totals: Totals, squares: bool
) -> None:
    """Adds a panel's occupancy, times the frames, to the totals."""
    expanded, occupancy, sums = space.window.expanded, space.occupancy, space.sums
    n_states, n_features = totals.sums.shape
    width, zero = expanded.shape[1], simd.zero_panel()
    for part in range(2 if space.chances.shape[1] > 1 else 1):
        start = part * occupancy.shape[1] * PANEL
        for k in range(0, 2 * n_features if squares and part == 0 else n_features, ROWS):
            products = tile(expanded, k, 1, width, occupancy, start, n_rows, zero)
            store_tile(sums, (part * sums.shape[1] + k) * PANEL, PANEL, products)
    for lane in range(min(PANEL, n_states - panel * PANEL)):
        state, n_frames = panel * PANEL + lane, 0.0
        for back in range(space.chances.shape[1]):
            totals.segments[state, back] += space.chances[1, back, lane]
            n_frames += (back + 1) * np.float64(space.chances[1, back, lane])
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
    chances: np.ndarray,
    totals: Totals,
    squares: bool,
) -> None:
    """Fills `forward` (T + 1,) and adds to `totals`, if it has states. `chances` starts as zeros."""
    n_frames, history = len(frames), tables.offsets.shape[1] - 1
    span = space.window.fits.shape[1] - history
    # Frames before `done` are counted. Windows that did not settle are passed over, and made
    # again on the way back from the next one that does, which settled at `settled`.
    start = done = settled = 0
    while done < n_frames:
        origin, stop = max(start - history, 0), min(start + span, n_frames)
        fill_window(frames, origin, stop, tables, space.window)
        for first in range(start, stop, BLOCK):
            end = min(first + BLOCK, stop)
            _sum_states(longest, first, end, origin, tables, space)
            _sum_durations(longest, first, end, origin, tables.beam, space, forward)
        if len(totals.sums) == 0 or not forward[stop] > -np.inf:
            start = done = stop
            continue
        if start >= settled:
            boundary = _settle(longest, start, stop, origin, space, chances)
            if boundary == start:
                start = stop
                continue
            settled = stop = boundary
        _flow_back(longest, start, stop, origin, space, chances)
        for panel in range(len(tables.offsets)):
            _occupy(panel, start - origin, stop - origin, tables, space)
            _gather(panel, stop - origin, tables, space, totals, squares)
        if start > done:
            start -= span
        else:
            start = done = settled
