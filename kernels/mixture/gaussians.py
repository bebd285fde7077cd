"""The sum over the components of a plain GMM, and its soft counts.

Few components matter to any one frame. All of them enter its likelihood, but only those few
gather its statistics, which saves the second matrix product.
"""

from typing import NamedTuple, Self

import numpy as np

from .. import emissions, simd
from ..jit import lean_helper, lean_kernel
from ..simd import LANES, PANEL, fma, load, load_panel, store
from .tables import IMPOSSIBLE, NEGLIGIBLE, Tables, Totals, add_sums

BLOCK = 48  # frames of one product
RUN = 40 * BLOCK  # frames that are summed in float32, before the sums move to float64
FAINT = 1e-5  # of a frame's best component, below which a component gathers nothing from it


class Workspace(NamedTuple):
    expanded: np.ndarray  # (BLOCK, ≥ 2D)
    scores: np.ndarray  # (BLOCK, padded S)
    kept: np.ndarray  # (padded S,): the components that gather one frame
    counts: np.ndarray  # (padded S,)
    sums: np.ndarray  # (padded S, ≥ 2D)

    @classmethod
    def of(cls, n_panels: int, n_features: int, max_duration: int) -> Self:
        expanded, n_states = emissions.expansion_buffer(BLOCK, n_features), n_panels * PANEL
        return cls(
            expanded,
            simd.aligned((BLOCK, n_states + LANES)),  # rows a power of two apart share cache sets
            np.zeros(n_states, np.uint32),
            np.zeros(n_states),
            simd.aligned((n_states, expanded.shape[1])),
        )


@lean_helper
def _exponentiate(row: int, tables: Tables, space: Workspace) -> tuple[float, int]:
    """Turns a frame's scores into likelihoods over the best one's, and lists those that count.

    Returns the frame's log-likelihood and the length of the list.
    """
    scores, offsets, kept = space.scores, tables.offsets, space.kept
    start, floor = row * scores.shape[1], max(-tables.beam, NEGLIGIBLE)
    tops = simd.broadcast(IMPOSSIBLE)
    for state in range(0, len(kept), PANEL):
        panel = load_panel(scores, start + state) + load_panel(offsets, state)
        tops = simd.maximum(simd.fold_max(panel), tops)
    top, total, n_kept = simd.reduce_max(tops), simd.broadcast(0), 0
    for state in range(0, len(kept), PANEL):
        panel = load_panel(scores, start + state) + load_panel(offsets, state)
        panel = simd.exp2_above(panel - top, floor)
        store(scores, start + state, panel)
        total += simd.fold_sum(panel)
        lanes = simd.bits(panel > FAINT)
        while lanes:
            kept[n_kept] = state + simd.lowest_bit(lanes)
            lanes &= lanes - 1
            n_kept += 1
    return top + np.log2(np.float64(simd.reduce_sum(total))), n_kept


@lean_helper
def _gather(row: int, n_kept: int, n_terms: int, space: Workspace) -> None:
    """Shares a frame among the listed components."""
    expanded, scores, kept, counts, sums = space
    width, total = sums.shape[1], np.float32(0)
    for place in range(n_kept):
        total += scores[row, kept[place]]
    for place in range(n_kept):
        state = kept[place]
        share = scores[row, state] * (np.float32(1) / total)
        counts[state] += share
        for k in range(0, n_terms, LANES):
            at = state * width + k
            store(sums, at, fma(load(expanded, row * width + k), share, load(sums, at)))


@lean_kernel
def sum_components(
    frames: np.ndarray, tables: Tables, space: Workspace, totals: Totals, squares: bool
) -> float:
    """Returns the log-likelihood, and adds to `totals` if it has states."""
    expanded, scores, _, counts, sums = space
    n_frames, n_features = frames.shape
    log_likelihood = 0.0
    for first in range(0, n_frames, BLOCK):
        stop = min(first + BLOCK, n_frames)
        emissions.expand(frames, first, stop - first, tables.scaling, expanded)
        emissions.multiply(expanded, stop - first, tables.levels, scores, 0, scores.shape[1], PANEL)
        for row in range(stop - first):
            of_frame, n_kept = _exponentiate(row, tables, space)
            log_likelihood += of_frame
            if len(totals.sums):
                _gather(row, n_kept, 2 * n_features if squares else n_features, space)
        if stop % RUN and stop < n_frames:
            continue
        for state in range(len(counts)):
            if counts[state] == 0:
                continue
            start = state * sums.shape[1]
            if state < len(totals.sums):  # the padding wins only frames that are impossible
                totals.segments[state, 0] += counts[state]
                add_sums(totals, state, counts[state], sums, start, 1, tables.scaling, squares)
            counts[state] = 0
            for k in range(0, sums.shape[1], LANES):
                store(sums, start + k, simd.broadcast(0))
    return log_likelihood
