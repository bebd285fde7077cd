"""Sums over all paths through a mixture, and gathers the Baum-Welch statistics.

    forward[e] = log Σ over d and i of  exp(forward[e - d] + segment(i, e - d, d))

Each term's share of that sum is the posterior of its segment, given that one ends at e. So the
backward pass of Baum-Welch needs no scores: the posterior of a boundary at e is divided among the
boundaries before it, in those shares. It also soon forgets where it began, so it can begin at the
end of every span of frames, while the span's terms are still at hand.
"""

from typing import NamedTuple

import numpy as np

from ..compile import simd
from ..compile.jit import lean_helper, lean_kernel
from ..compile.simd import PANEL, exp2_term, fma, load, load_scalar, store
from ..compile.simd_types import LANES
from .occupancy import Occupancy, Terms, count_segments, place_of
from .segments import WINDOW, Window, fill_window, peak_of, score_block, scores_of, top_of
from .tables import Tables
from .tally import RUN, Tally, Totals, empty_into

BLOCK = 2  # frames whose segments' scores are kept at once
FAINT = 20.0  # bits below a frame's best term, from which on a whole panel of terms is skipped
UNLIKELY = 1e-7  # a segment with a lower posterior, all states together, is not counted
SETTLED = 1e-6  # how far later frames may still move the posterior of a boundary
MOST_TERMS = 2**23  # that are kept at once, unless one window has more


class Workspace(NamedTuple):
    window: Window
    shifts: np.ndarray  # (τ,): what one frame's scores lose, to make its best term 1
    masses: np.ndarray  # (τ, LANES): its shares, while they are summed
    terms: Terms  # those of a span: posteriors given that a segment ends there, and then outright
    shares: np.ndarray  # (rows, τ): the terms of all states together, in the same rows
    candidates: np.ndarray  # (rows + τ, ≥ τ): boundaries' posteriors, a column for each start
    occupancy: Occupancy
    tally: Tally


def workspace(n_panels: int, n_features: int, max_duration: int) -> Workspace:
    wanted = min(48 + 24 * max_duration, MOST_TERMS // (n_panels * max_duration * PANEL) + 1)
    n_rows = simd.padded(wanted, WINDOW)
    return Workspace(
        Window.of(n_panels, n_features, max_duration, block=BLOCK, keep=True),
        shifts=simd.aligned(max_duration),
        masses=simd.aligned((max_duration, LANES)),
        terms=Terms.of(n_rows, n_panels, max_duration),
        shares=simd.aligned((n_rows, max_duration)),
        candidates=simd.aligned((n_rows + max_duration, simd.padded(max_duration))),
        occupancy=Occupancy.of(n_rows + max_duration, n_features),
        tally=Tally.of(n_panels, n_features, max_duration),
    )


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
    simd.no_unrolling()
    tops, shifts, best = space.window.tops, space.shifts, -np.inf
    for back in range(longest):
        shifts[back] = peak = peak_of(tops, place, back)
        best = max(best, load_scalar(forward, last - back) + peak)
    for back in range(longest):
        gap = best - (load_scalar(forward, last - back) + shifts[back])
        shifts[back] += gap if gap <= beam else np.inf
    for panel in range(len(space.terms.values)):
        reach = 0
        for back in range(longest):
            matters = top_of(tops, place, back, panel) - shifts[back] > -FAINT
            reach = back + 1 if simd.bits(matters) else reach
        space.terms.reach[row, panel] = reach
    return best


@lean_helper
def _sum_terms(place: int, row: int, longest: int, space: Workspace) -> np.float32:
    """Keeps a frame's terms, sets its shares and gain, and returns the sum."""
    simd.no_unrolling()
    masses, shares, total = space.masses, space.shares, np.float32(0)
    for back in range(longest):
        store(masses, back * LANES, simd.broadcast(0))
    for panel in range(len(space.terms.values)):
        for back in range(space.terms.reach[row, panel]):
            scores = scores_of(space.window.scores, place, back, panel)
            terms = exp2_term(scores - space.shifts[back])
            store(space.terms.values, place_of(space.terms, panel, row, back), terms)
            store(masses, back * LANES, load(masses, back * LANES) + simd.fold_sum(terms))
    for back in range(longest):
        shares[row, back] = simd.reduce_sum(load(masses, back * LANES))
        total += shares[row, back]
    space.terms.gains[row] = gain = np.float32(1) / total
    for back in range(longest):
        shares[row, back] *= gain
    return total


@lean_helper
def _go_forward(
    frames: np.ndarray,
    longest: np.ndarray,
    origin: int,
    start: int,
    stop: int,
    tables: Tables,
    space: Workspace,
    forward: np.ndarray,
) -> None:
    """Sums the segments that end with frames `start` to `stop`, fitting frames from `origin` on."""
    simd.no_unrolling()
    for opening in range(origin, stop, WINDOW):
        closing = min(opening + WINDOW, stop)
        fill_window(frames, opening, closing, tables, space.window)
        for first in range(max(opening, start), closing, BLOCK):
            end = min(first + BLOCK, closing)
            score_block(longest, first, end, opening, tables, space.window)
            for last in range(first, end):
                place, row, limit = last - first, last % len(space.shares), longest[last]
                best = _select_terms(last, place, row, limit, tables.beam, space, forward)
                forward[last + 1] = best + np.log2(_sum_terms(place, row, limit, space))


@lean_helper
def _settle(
    longest: np.ndarray, start: int, stop: int, space: Workspace, posteriors: np.ndarray
) -> int:
    """Returns the last boundary whose posterior no frame from `stop` on changes, or `start`.

    The segment that holds frame `stop` began at one of τ boundaries. This goes back from each of
    them until they agree, and writes what they agree on to `posteriors`.
    """
    simd.no_unrolling()
    candidates, shares = space.candidates, space.shares
    max_duration, width = shares.shape[1], candidates.shape[1]
    n_ways = longest[stop] if stop < len(longest) else 1
    for back in range(max_duration):
        for way in range(width):
            candidates[back, way] = 1 if back == min(way, n_ways - 1) else 0
    for lag in range((stop - start) * 3 // 4 + 1):
        boundary, disagreement = stop - lag, simd.broadcast(0)
        for back in range(lag, lag + max_duration):
            for way in range(0, width, LANES):
                difference = load(candidates, back * width + way) - candidates[back, 0]
                disagreement = fma(difference, difference, disagreement)
        if simd.reduce_max(disagreement) < SETTLED * SETTLED:
            for back in range(min(max_duration, boundary)):
                posteriors[boundary - back] = candidates[lag + back, 0]
            return boundary
        row = (boundary - 1) % len(shares)
        for way in range(0, width, LANES):
            store(candidates, (lag + max_duration) * width + way, simd.broadcast(0))
            posterior = load(candidates, lag * width + way)
            for back in range(longest[boundary - 1]):
                at = (lag + 1 + back) * width + way
                store(candidates, at, fma(posterior, shares[row, back], load(candidates, at)))
    return start


@lean_helper
def _go_backward(
    longest: np.ndarray, start: int, stop: int, space: Workspace, posteriors: np.ndarray
) -> None:
    """Completes the boundaries' `posteriors`, and scales the segments' terms to posteriors."""
    simd.no_unrolling()
    for last in range(stop - 1, start - 1, -1):
        row, posterior, counted = last % len(space.shares), posteriors[last + 1], 0
        for back in range(longest[last]):
            share = posterior * space.shares[row, back]
            posteriors[last - back] += share
            counted = back + 1 if share > UNLIKELY else counted
        space.terms.gains[row] *= posterior
        for panel in range(space.terms.reach.shape[1]):
            space.terms.reach[row, panel] = min(space.terms.reach[row, panel], counted)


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
    n_frames, history, n_rows = len(frames), tables.offsets.shape[1] - 1, len(space.shares)
    # Frames before `done` are counted, and the last terms to be made end at `made`. Spans that
    # did not settle are passed over, and made again on the way back from the next one that does,
    # which settled at `settled`.
    start = stop = done = settled = made = n_held = 0 * n_frames  # a literal is another type
    while done < n_frames:
        if start >= settled:
            stop = min(start - start % WINDOW + n_rows, n_frames)
        origin = made if made >= start else max(start - history, 0) // WINDOW * WINDOW
        _go_forward(frames, longest, origin, start, stop, tables, space, forward)
        made = stop
        if len(totals.sums) == 0 or not forward[stop] > -np.inf:
            start = done = stop
        else:
            if start >= settled:
                stop = _settle(longest, start, stop, space, posteriors)
                if stop == start:
                    start = made
                    continue
                settled = stop
            _go_backward(longest, start, stop, space, posteriors)
            count_segments(
                frames, start, stop, tables, space.terms, space.occupancy, space.tally, squares
            )
            n_held += stop - start
            if start > done:
                start, stop, made = max(start - n_rows, done), start, -1
            else:
                start = done = settled
        if len(totals.sums) and (n_held >= RUN or done == n_frames):
            empty_into(totals, space.tally, tables, squares)
            n_held = 0
