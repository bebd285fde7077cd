"""Sums over the components of a plain GMM, and gathers its Baum-Welch statistics.

Few components matter to any one frame. All of them enter its likelihood, but only those few
gather its statistics, which saves the second matrix product.
"""

from typing import NamedTuple

import numpy as np

from .. import emissions
from ..compile import simd
from ..compile.jit import lean_helper, lean_kernel
from ..compile.simd import PANEL, fma, load, load_panel, store
from ..compile.simd_types import LANES
from .tables import IMPOSSIBLE, Tables, Totals, add_sums

BLOCK = 48  # frames of one product
RUN = 40 * BLOCK  # frames that are summed in float32, before the sums move to float64
NEGLIGIBLE = 1e-6  # a component under this share of a frame's best gathers nothing from it
WORD = 64  # bits


class Workspace(NamedTuple):
    expanded: np.ndarray  # (BLOCK, ≥ 2D)
    scores: np.ndarray  # (BLOCK, padded S)
    tops: np.ndarray  # (BLOCK,): each frame's best score
    kept: np.ndarray  # (> padded S,): the components that gather one frame
    counts: np.ndarray  # (padded S,)
    sums: np.ndarray  # (padded S, ≥ 2D)


def workspace(n_panels: int, n_features: int, max_duration: int) -> Workspace:
    expanded, n_states = emissions.expansion_buffer(BLOCK, n_features), n_panels * PANEL
    return Workspace(
        expanded,
        scores=simd.aligned((BLOCK, n_states + LANES)),  # or the rows would share cache sets
        tops=simd.aligned(BLOCK),
        kept=np.zeros(n_states + WORD, np.uint32),
        counts=np.zeros(n_states),
        sums=simd.aligned((n_states, expanded.shape[1])),
    )


@lean_helper
def _exponentiate(n_rows: int, tables: Tables, space: Workspace) -> float:
    """Turns scores into likelihoods over each frame's best. Returns the log-likelihood."""
    simd.no_unrolling()
    scores, offsets, tops = space.scores, tables.offsets, space.tops
    for row in range(n_rows):
        top = simd.broadcast(IMPOSSIBLE)
        for state in range(0, offsets.size, PANEL):
            panel = load_panel(scores, row * scores.shape[1] + state) + load_panel(offsets, state)
            store(scores, row * scores.shape[1] + state, panel)
            top = simd.maximum(simd.fold_max(panel), top)
        tops[row] = simd.reduce_max(top)
    floor, of_tops, product = np.exp2(-tables.beam), 0.0, 1.0
    for row in range(n_rows):
        total, top = simd.zero_panel(), tops[row]
        for at in range(row * scores.shape[1], row * scores.shape[1] + offsets.size, PANEL):
            panel = simd.exp2_term(load_panel(scores, at) - top)
            panel = simd.select(panel >= floor, panel, 0)
            store(scores, at, panel)
            total += panel
        of_tops += top
        product *= simd.reduce_sum(total)
    return of_tops + np.log2(product)


@lean_helper
def _list_components(row: int, space: Workspace) -> int:
    """Lists the components that are not negligible in `kept`, and returns their number."""
    simd.no_unrolling()
    scores, kept, n_states, n_kept = space.scores, space.kept, len(space.counts), 0
    for first in range(0, n_states, WORD):
        word = 0
        for state in range(first, min(first + WORD, n_states), PANEL):
            matters = load_panel(scores, row * scores.shape[1] + state) > NEGLIGIBLE
            word |= simd.bits(matters) << (state - first)
        place, n_kept = n_kept, n_kept + simd.count_bits(word)
        while True:  # eight at a time, wanted or not: a branch for each would be mispredicted
            for step in range(8):
                kept[np.uint64(place + step)] = first + simd.lowest_bit(word)
                word &= word - 1
            place += 8
            if not word:
                break
    return n_kept


@lean_helper
def _gather(row: int, n_kept: int, n_terms: int, space: Workspace) -> None:
    """Shares a frame among the listed components."""
    simd.no_unrolling()
    expanded, scores, _, kept, counts, sums = space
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
    simd.no_unrolling()
    expanded, scores, _, _, counts, sums = space
    n_frames, n_features = frames.shape
    log_likelihood = 0.0
    for first in range(0, n_frames, BLOCK):
        stop = min(first + BLOCK, n_frames)
        emissions.expand(frames, first, stop - first, tables.scaling, expanded)
        emissions.multiply(
            expanded, stop - first, tables.density_weights, scores, 0, scores.shape[1], PANEL
        )
        log_likelihood += _exponentiate(stop - first, tables, space)
        for row in range(stop - first if len(totals.sums) else 0):
            n_kept = _list_components(row, space)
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
