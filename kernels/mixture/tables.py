"""Lays out states for the mixture kernels.

Scores inside the kernels are in bits, so that exponentials need no multiplication.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from .. import emissions
from ..emissions import Scaling
from ..estimation import select
from ..states import Search, States

BITS_PER_NAT = 1 / math.log(2)
IMPOSSIBLE = -1e30  # finite, so that differences of scores are never NaN


class Tables(NamedTuple):
    order: np.ndarray  # (S,): the state in each place of the panels
    scaling: Scaling
    deviations: np.ndarray  # (≥ D,) float64, which undo the scaling's factors
    density_weights: np.ndarray  # (panels, 1 + 2D, PANEL)
    slope_weights: np.ndarray  # (panels, 1 + D, PANEL), or (panels, 1, PANEL) without slopes
    offsets: np.ndarray  # (panels, τ, PANEL): the part of a segment's score that no frame affects
    beam: float

    @classmethod
    def of(cls, states: States, search: Search, order: np.ndarray) -> Self:
        states = select(states, order)
        scaling, scale = Scaling.of(states), search.scale * BITS_PER_NAT
        offsets = segment_offsets(states, search)
        sloped = offsets.shape[1] > 1 and states.slopes.any()
        slopes = emissions.slope_weights(states, scaling) if sloped else np.zeros((len(offsets), 1))
        deviations = np.zeros(len(scaling.factor))
        np.divide(1, scaling.factor, out=deviations, where=scaling.factor > 0, dtype=np.float64)
        return cls(
            order,
            scaling,
            deviations,
            emissions.panels(scale * emissions.density_weights(states, scaling)),
            emissions.panels(scale * slopes),
            emissions.panels(offsets, IMPOSSIBLE),
            search.beam * BITS_PER_NAT,
        )


def segment_offsets(states: States, search: Search) -> np.ndarray:
    """Returns (S, τ) offsets in bits, without the last durations if no state may have them."""
    # Single frames are never pruned, so that every utterance keeps a path.
    priors = emissions.segment_priors(states, search, np.arange(states.max_duration) == 0)
    n_durations = np.flatnonzero(np.isfinite(priors).any(axis=0)).max(initial=0) + 1
    return np.maximum(priors[:, :n_durations] * BITS_PER_NAT, IMPOSSIBLE)
