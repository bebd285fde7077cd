"""Turns the posteriors of segments into the states' shares of frames, and tallies those."""

from typing import NamedTuple, Self

import numpy as np

from .. import emissions
from ..compile import simd
from ..compile.jit import lean_helper
from ..compile.simd import PANEL, add_to, fma, load_panel, load_scalar, store
from .tables import Tables
from .tally import NEGLIGIBLE, Tally

WORD = 64  # bits


class Terms(NamedTuple):
    """Segments' posteriors `gain * value`. Those that end with a frame have row `frame % rows`."""

    values: np.ndarray  # (panels, rows, τ, PANEL): the longest first, as they are read
    gains: np.ndarray  # (rows,)
    reach: np.ndarray  # (rows, panels): the longest segment that has values

    @classmethod
    def of(cls, n_rows: int, n_panels: int, max_duration: int) -> Self:
        values = simd.aligned((n_panels, n_rows, max_duration, PANEL))
        return cls(values, simd.aligned(n_rows), np.zeros((n_rows, n_panels), np.int64))


class Occupancy(NamedTuple):
    """A run of frames, and the shares that one panel of states has of them."""

    expanded: np.ndarray  # (rows, ≥ 2D)
    shares: np.ndarray  # (rows, 2, PANEL): the posteriors, and those times u
    state_frames: np.ndarray  # (PANEL,): a bit for each frame that a state has a share of

    @classmethod
    def of(cls, n_rows: int, n_features: int) -> Self:
        expanded = emissions.expansion_buffer(n_rows, n_features)
        return cls(expanded, simd.aligned((n_rows, 2, PANEL)), simd.aligned(PANEL, dtype=np.int64))


@lean_helper
def place_of(terms: Terms, panel: int, row: int, back: int) -> int:
    """Returns the offset of a panel's values for segments of `back + 1` frames."""
    _, n_rows, max_duration, _ = terms.values.shape
    return ((panel * n_rows + row + 1) * max_duration - 1 - back) * PANEL


@lean_helper
def _occupy(
    panel: int, origin: int, start: int, stop: int, terms: Terms, shares: np.ndarray, tally: Tally
) -> None:
    """Counts a panel's segments, and fills `shares` for the frames from `origin` on."""
    simd.no_unrolling()
    counts, n_rows, zero = tally.counts, len(terms.gains), simd.zero_panel()
    row = origin % n_rows
    for frame in range(stop - origin):
        store(shares, 2 * frame * PANEL, zero)
        store(shares, (2 * frame + 1) * PANEL, zero)
        reach, gain = terms.reach[row, panel] if frame >= start - origin else 0, terms.gains[row]
        # From the longest segment's first frame on, each frame is in one segment more, which has
        # it at u = -half, and in the longer ones at a u that is 1 more than the last frame's.
        covering, moment, half = zero, zero, simd.broadcast(reach / 2)
        for back in range(reach - 1, -1, -1):
            values = load_panel(terms.values, place_of(terms, panel, row, back))
            half -= 0.5
            moment += covering - simd.repeat(half * gain) * values
            covering = fma(values, gain, covering)
            at = (panel * counts.shape[1] + back) * PANEL
            store(counts, at, fma(values, gain, load_panel(counts, at)))
            add_to(shares, 2 * (frame - back) * PANEL, covering)
            add_to(shares, (2 * (frame - back) + 1) * PANEL, moment)
        row = row + 1 if row + 1 < n_rows else 0


@lean_helper
def _gather(
    panel: int, first: int, stop: int, n_terms: int, occupancy: Occupancy, tally: Tally
) -> None:
    """Adds each of up to WORD frames to the sums of the panel's states that share it."""
    simd.no_unrolling()
    expanded, shares, state_frames = occupancy
    marks, lanes = simd.zero_words(), 0
    for frame in range(first, stop):
        matters = load_panel(shares, 2 * frame * PANEL) > NEGLIGIBLE
        marks = simd.select(matters, marks | 1 << (frame - first), marks)
        lanes |= simd.bits(matters)
    store(state_frames, 0, marks)
    while lanes:
        lane, lanes = simd.lowest_bit(lanes), lanes & lanes - 1
        for k in range(0, n_terms, PANEL):
            rows = load_scalar(state_frames, lane)
            sums = moments = simd.zero_panel()
            while rows:
                frame, rows = first + simd.lowest_bit(rows), rows & rows - 1
                values = load_panel(expanded, frame * expanded.shape[1] + k)
                sums = fma(values, load_scalar(shares, 2 * frame * PANEL + lane), sums)
                moments = fma(values, load_scalar(shares, (2 * frame + 1) * PANEL + lane), moments)
            at = (panel * PANEL + lane) * tally.sums.shape[1] + k
            add_to(tally.sums, at, sums)
            add_to(tally.moments, at, moments)


@lean_helper
def count_segments(
    frames: np.ndarray,
    start: int,
    stop: int,
    tables: Tables,
    terms: Terms,
    occupancy: Occupancy,
    tally: Tally,
    squares: bool,
) -> None:
    """Adds the segments that end with frames `start` to `stop` to the tally."""
    simd.no_unrolling()
    origin = max(start - (tables.offsets.shape[1] - 1), 0)
    n_frames, n_terms = stop - origin, 2 * frames.shape[1] if squares else frames.shape[1]
    emissions.expand(frames, origin, n_frames, tables.scaling, occupancy.expanded)
    for panel in range(len(tables.offsets)):
        _occupy(panel, origin, start, stop, terms, occupancy.shares, tally)
        for first in range(0, n_frames, WORD):
            _gather(panel, first, min(first + WORD, n_frames), n_terms, occupancy, tally)
