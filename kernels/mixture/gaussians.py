"""Sums over the components of a plain GMM, and gathers its Baum-Welch statistics.

Few components matter to any one frame. Only their panels are exponentiated, and only they gather
the frame's statistics, which saves the second matrix product. Sets of a block's frames are words
with a bit for each: a loop over the bits mispredicts once, where a test of each frame would often.
"""

from typing import NamedTuple

import numpy as np

from .. import emissions
from ..compile import simd
from ..compile.jit import lean_helper, lean_kernel
from ..compile.simd import PANEL, fma, load, load_panel, load_scalar, store
from ..compile.simd_types import LANES
from .tables import IMPOSSIBLE, Tables
from .tally import NEGLIGIBLE, RUN, Tally, Totals, empty_into

BLOCK = 60  # frames of one product


class Workspace(NamedTuple):
    expanded: np.ndarray  # (BLOCK, ≥ 2D)
    scores: np.ndarray  # (panels, BLOCK, PANEL), and then the terms: likelihoods over the best
    tops: np.ndarray  # (panels + 1, BLOCK, LANES): the best scores of each panel, and of all
    peaks: np.ndarray  # (BLOCK,): each frame's best score
    masses: np.ndarray  # (BLOCK, LANES): its terms, while they are summed
    gains: np.ndarray  # (BLOCK,): what turns them into posteriors
    panel_frames: np.ndarray  # (panels,): the frames to which each panel matters
    state_frames: np.ndarray  # (PANEL,): the same for each state of one panel
    tally: Tally


def workspace(n_panels: int, n_features: int, max_duration: int) -> Workspace:
    return Workspace(
        emissions.expansion_buffer(BLOCK, n_features),
        scores=simd.aligned((n_panels, BLOCK, PANEL)),
        tops=simd.aligned((n_panels + 1, BLOCK, LANES)),
        peaks=simd.aligned(BLOCK),
        masses=simd.aligned((BLOCK, LANES)),
        gains=simd.aligned(BLOCK),
        panel_frames=np.zeros(n_panels, np.int64),
        state_frames=simd.aligned(PANEL, dtype=np.int64),
        tally=Tally.of(n_panels, n_features, max_duration),
    )


@lean_helper
def _find_peaks(n_rows: int, offsets: np.ndarray, space: Workspace) -> None:
    simd.no_unrolling()
    scores, tops, of_all = space.scores, space.tops, len(offsets) * BLOCK
    for row in range(n_rows):
        store(tops, (of_all + row) * LANES, simd.broadcast(IMPOSSIBLE))
    for panel in range(len(offsets)):
        weights = load_panel(offsets, panel * PANEL)
        for row in range(n_rows):
            top = simd.fold_max(load_panel(scores, (panel * BLOCK + row) * PANEL) + weights)
            store(tops, (panel * BLOCK + row) * LANES, top)
            at = (of_all + row) * LANES
            store(tops, at, simd.maximum(top, load(tops, at)))
    for row in range(n_rows):
        space.peaks[row] = simd.reduce_max(load(tops, (of_all + row) * LANES))


@lean_helper
def _exponentiate(n_rows: int, tables: Tables, space: Workspace) -> float:
    """Makes the terms that matter, and the gains. Returns the log-likelihood."""
    simd.no_unrolling()
    scores, peaks, masses = space.scores, space.peaks, space.masses
    floor = max(-tables.beam, np.log2(NEGLIGIBLE))
    for row in range(n_rows):
        store(masses, row * LANES, simd.broadcast(0))
    for panel in range(len(scores)):
        rows, weights = 0, load_panel(tables.offsets, panel * PANEL)
        for row in range(n_rows):
            matters = load(space.tops, (panel * BLOCK + row) * LANES) - peaks[row] >= floor
            rows |= min(simd.bits(matters), 1) << row
        space.panel_frames[panel] = rows
        while rows:
            row, rows = simd.lowest_bit(rows), rows & rows - 1
            at = (panel * BLOCK + row) * PANEL
            gaps = load_panel(scores, at) + weights - load_scalar(peaks, row)
            terms = simd.select(gaps >= floor, simd.exp2_term(gaps), 0)
            store(scores, at, terms)
            store(masses, row * LANES, load(masses, row * LANES) + simd.fold_sum(terms))
    of_peaks, product = 0.0, 1.0
    for row in range(n_rows):
        total = simd.reduce_sum(load(masses, row * LANES))
        space.gains[row] = np.float32(1) / total
        of_peaks += peaks[row]
        product *= total
    return of_peaks + np.log2(product)


@lean_helper
def _count(panel: int, space: Workspace) -> int:
    """Makes a panel's posteriors and counts them. Returns a bit for each state that has any."""
    simd.no_unrolling()
    rows, counts, marks = space.panel_frames[panel], simd.zero_panel(), simd.zero_words()
    while rows:
        row, rows = simd.lowest_bit(rows), rows & rows - 1
        at = (panel * BLOCK + row) * PANEL
        posteriors = load_panel(space.scores, at) * load_scalar(space.gains, row)
        store(space.scores, at, posteriors)
        counts += posteriors
        marks = simd.select(posteriors > 0, marks | 1 << row, marks)
    store(space.state_frames, 0, marks)
    simd.add_to(space.tally.counts, panel * PANEL, counts)
    return simd.bits(counts > 0)


@lean_helper
def _gather(panel: int, lanes: int, n_terms: int, space: Workspace) -> None:
    """Adds each frame to the sums of the panel's states that share it."""
    simd.no_unrolling()
    expanded, sums = space.expanded, space.tally.sums
    while lanes:
        lane, lanes = simd.lowest_bit(lanes), lanes & lanes - 1
        for k in range(0, n_terms, 2 * PANEL):
            rows, takes_two = load_scalar(space.state_frames, lane), k + PANEL < n_terms
            first = second = simd.zero_panel()
            while rows:
                row, rows = simd.lowest_bit(rows), rows & rows - 1
                posterior = load_scalar(space.scores, (panel * BLOCK + row) * PANEL + lane)
                at = row * expanded.shape[1] + k
                first = fma(load_panel(expanded, at), posterior, first)
                if takes_two:
                    second = fma(load_panel(expanded, at + PANEL), posterior, second)
            at = (panel * PANEL + lane) * sums.shape[1] + k
            simd.add_to(sums, at, first)
            if takes_two:
                simd.add_to(sums, at + PANEL, second)


@lean_kernel
def sum_components(
    frames: np.ndarray, tables: Tables, space: Workspace, totals: Totals, squares: bool
) -> float:
    """Returns the log-likelihood, and adds to `totals` if it has states."""
    simd.no_unrolling()
    expanded, scores = space.expanded, space.scores
    n_frames, n_features = frames.shape
    log_likelihood, n_terms = 0.0, 2 * n_features if squares else n_features
    for first in range(0, n_frames, BLOCK):
        stop = min(first + BLOCK, n_frames)
        n_rows = stop - first
        emissions.expand(frames, first, n_rows, tables.scaling, expanded)
        emissions.multiply(
            expanded, n_rows, tables.density_weights, scores, 0, PANEL, BLOCK * PANEL
        )
        _find_peaks(n_rows, tables.offsets, space)
        log_likelihood += _exponentiate(n_rows, tables, space)
        if len(totals.sums):
            for panel in range(len(scores)):
                _gather(panel, _count(panel, space), n_terms, space)
            if stop % RUN == 0 or stop == n_frames:
                empty_into(totals, space.tally, tables, squares)
    return log_likelihood
