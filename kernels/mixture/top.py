"""Top-C scoring sums the speakers' GMMs over the UBM's best components only."""

from collections.abc import Sequence

import numpy as np

from .. import emissions
from ..compile import simd
from ..compile.jit import lean_helper, lean_kernel
from ..compile.simd import PANEL, fma, load, load_panel
from ..compile.simd_types import LANES
from ..states import Search, States
from .checks import check_states, checked_frames, checked_nats
from .tables import BITS_PER_NAT, IMPOSSIBLE, Tables, segment_offsets

BLOCK = 480  # frames for which one speaker's model is fetched into the cache


class TopScorer:
    """Scores frames against GMMs that were adapted from one UBM. Threads may share one."""

    def __init__(
        self,
        background: States,
        speakers: Sequence[States],
        count: int = 5,
        search: Search = Search(),  # noqa: B008 (it is frozen)
    ) -> None:
        if count < 1:
            raise ValueError(f"top-C scoring needs at least 1 component, not {count}")
        models, shape = [background, *speakers], background.midpoints.shape
        for model in models:
            check_states(model)
            if model.max_duration > 1 or model.midpoints.shape != shape:
                found = f"{model.midpoints.shape} with τ = {model.max_duration}"
                raise ValueError(f"top-C scoring needs GMMs of shape {shape}, not {found}")
        self.background = background
        self.count = min(count, int((background.weights > 0).sum()))
        self._arguments = background, speakers, count, search
        self._tables = Tables.of(background, search, np.arange(shape[0]))
        n_terms = 2 * background.n_features
        self._weights = simd.aligned((len(models), shape[0], simd.padded(n_terms)))
        self._constants = simd.aligned((len(models), shape[0]))
        for model, weights, constants in zip(models, self._weights, self._constants, strict=True):
            terms = emissions.density_weights(model, self._tables.scaling)
            terms *= search.scale * BITS_PER_NAT
            weights[:, :n_terms] = terms[:, 1:]
            constants[:] = terms[:, 0] + segment_offsets(model, search)[:, 0]

    def __reduce__(self) -> tuple[type, tuple]:
        return type(self), self._arguments  # the tables suit this processor only

    def log_ratios(self, frames: np.ndarray, chosen: np.ndarray | None = None) -> np.ndarray:
        """Returns the log-likelihood ratio of all the frames for each speaker, or the `chosen`."""
        frames = checked_frames(frames, self.background)
        speakers = np.arange(1, len(self._weights))
        models = np.append(0, speakers if chosen is None else speakers[chosen])
        expanded = emissions.expansion_buffer(BLOCK, frames.shape[1])
        densities = simd.aligned((emissions.ROWS * 8, len(self._tables.density_weights) * PANEL))
        best, scores = np.zeros((BLOCK, self.count), np.uint32), simd.aligned((self.count, BLOCK))
        totals = np.zeros(len(models))
        for first in range(0, len(frames), BLOCK):
            block = frames[first : first + BLOCK]
            _find_best(block, self._tables, expanded, densities, best)
            _add_scores(
                expanded, best[: len(block)], models, self._weights, self._constants, scores, totals
            )
        nats = np.array([checked_nats(total, frames) for total in totals])
        return nats[1:] - nats[0]


@lean_helper
def _take_best(densities: np.ndarray, row: int, offsets: np.ndarray) -> int:
    """Removes and returns a row's best component, or the first if none is possible."""
    start, tops = row * densities.shape[1], simd.broadcast(IMPOSSIBLE / 2)
    for state in range(0, densities.shape[1], PANEL):
        scores = load_panel(densities, start + state) + load_panel(offsets, state)
        tops = simd.maximum(simd.fold_max(scores), tops)
    top, best = simd.reduce_max(tops), 0
    for state in range(0, densities.shape[1], PANEL):
        lanes = simd.bits(load_panel(densities, start + state) + load_panel(offsets, state) == top)
        best = state + simd.lowest_bit(lanes) if lanes else best
    densities[row, best] = IMPOSSIBLE
    return best


@lean_kernel
def _find_best(
    frames: np.ndarray,
    tables: Tables,
    expanded: np.ndarray,
    densities: np.ndarray,
    best: np.ndarray,
) -> None:
    """Fills `expanded`, and `best` (T, C) with each frame's best components."""
    simd.no_unrolling()
    emissions.expand(frames, 0, len(frames), tables.scaling, expanded)
    for first in range(0, len(frames), len(densities)):
        count = min(len(densities), len(frames) - first)
        emissions.multiply(
            expanded[first:], count, tables.density_weights, densities, 0, densities.shape[1], PANEL
        )
        for rank in range(best.shape[1]):
            for row in range(count):
                best[first + row, rank] = _take_best(densities, row, tables.offsets)


@lean_kernel
def _add_scores(
    expanded: np.ndarray,
    best: np.ndarray,
    models: np.ndarray,
    weights: np.ndarray,
    constants: np.ndarray,
    scores: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Adds each model's log-likelihood over the `best` components, in bits, to its total."""
    simd.no_unrolling()
    n_frames, count = best.shape
    _, n_states, width = weights.shape
    for place in range(len(models)):
        for t in range(n_frames):
            for rank in range(count):
                state = models[place] * n_states + np.int64(best[t, rank])
                terms = simd.broadcast(0)
                for k in range(0, width, LANES):
                    y = load(expanded, t * expanded.shape[1] + k)
                    terms = fma(y, load(weights, state * width + k), terms)
                scores[rank, t] = simd.reduce_sum(terms) + simd.load_scalar(constants, state)
        for t in range(0, n_frames, LANES):
            top, total = load(scores, t), simd.broadcast(0)
            for rank in range(1, count):
                top = simd.maximum(load(scores, rank * BLOCK + t), top)
            for rank in range(count):
                total += simd.exp2(load(scores, rank * BLOCK + t) - top)
            of_frames = simd.widen(top) + simd.widen(simd.log(total) * BITS_PER_NAT)
            real = simd.lane_numbers() < n_frames - t
            totals[place] += simd.reduce_sum(simd.select(real, of_frames, 0))
