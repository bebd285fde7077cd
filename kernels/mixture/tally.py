"""Gathers soft counts in float32, and moves them to the statistics' float64 before they grow."""

from typing import NamedTuple, Self

import numpy as np

from ..compile import simd
from ..compile.jit import lean_helper
from ..compile.simd import PANEL, Vector, load, load_first, load_scalar, store, store_first, widen
from ..compile.simd_types import LANES
from .tables import Tables

NEGLIGIBLE = 1e-6  # a state with a smaller share of a frame does not add it to its sums
RUN = 1920  # frames after which a tally is emptied


class Totals(NamedTuple):
    """The arrays of `Statistics`, for kernels to add to."""

    segments: np.ndarray
    sums: np.ndarray
    moments: np.ndarray
    squares: np.ndarray


class Tally(NamedTuple):
    """Sums over standardised frames, with the states in the tables' order. Kernels leave it empty.

    Its rows have room for whole panels, and what lies beyond the values that are named is junk.
    """

    counts: np.ndarray  # (panels, τ, PANEL): of segments
    sums: np.ndarray  # (padded S, > 2D): of [y, y²]
    moments: np.ndarray  # (padded S, > 2D): of uy. Single frames have none

    @classmethod
    def of(cls, n_panels: int, n_features: int, max_duration: int) -> Self:
        width = simd.padded(2 * n_features, PANEL) + LANES  # or the rows would share cache sets
        sums = simd.aligned((n_panels * PANEL, width))
        moments = simd.aligned(sums.shape if max_duration > 1 else (0, width))
        return cls(simd.aligned((n_panels, max_duration, PANEL)), sums, moments)


@lean_helper
def _add_first(totals: np.ndarray, at: int, count: int, values: Vector) -> None:
    """Adds a vector's first `count` lanes to the values from `at` on."""
    store_first(totals, at, count, load_first(totals, at, count) + values)


@lean_helper
def _add_state(
    place: int, n_frames: float, tally: Tally, tables: Tables, totals: Totals, squares: bool
) -> None:
    """Adds one state's sums, in the features' own units."""
    simd.no_unrolling()
    n_features, row = totals.sums.shape[1], place * tally.sums.shape[1]
    for k in range(0, n_features, LANES):
        at, left = tables.order[place] * n_features + k, n_features - k
        centre, deviation = widen(load(tables.scaling.centre, k)), load(tables.deviations, k)
        centred = deviation * widen(load(tally.sums, row + k))
        _add_first(totals.sums, at, left, centred + n_frames * centre)
        if tally.counts.shape[1] > 1:
            _add_first(totals.moments, at, left, deviation * widen(load(tally.moments, row + k)))
        if squares:
            square = deviation * deviation * widen(load(tally.sums, row + n_features + k))
            square += centre * (2 * centred + n_frames * centre)
            _add_first(totals.squares, at, left, square)


@lean_helper
def empty_into(totals: Totals, tally: Tally, tables: Tables, squares: bool) -> None:
    simd.no_unrolling()
    counts, sums, moments = tally
    max_duration, width = counts.shape[1], sums.shape[1]
    for place in range(len(sums)):
        is_state = place < len(tables.order)  # the padding wins only frames that are impossible
        first, n_frames = place // PANEL * max_duration * PANEL + place % PANEL, 0.0
        for back in range(max_duration):
            count = np.float64(load_scalar(counts, first + back * PANEL))
            n_frames += (back + 1) * count
            if is_state:
                totals.segments[tables.order[place], back] += count
        if n_frames == 0:
            continue
        if is_state:
            _add_state(place, n_frames, tally, tables, totals, squares)
        for at in range(place * width, (place + 1) * width - LANES, PANEL):
            store(sums, at, simd.zero_panel())
            if max_duration > 1:
                store(moments, at, simd.zero_panel())
    for at in range(0, counts.size, PANEL):
        store(counts, at, simd.zero_panel())
