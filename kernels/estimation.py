"""Estimates states from their statistics. Maximum likelihood is MAP with a relevance of 0."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from .states import States, Statistics

Parameter = Literal["midpoints", "slopes", "variances", "weights", "durations"]

SMALLEST_VARIANCE = 1e-8  # what a constant feature gets
SPLIT_DISTANCE = 0.2  # deviations by which the halves of a split state move from its midpoint


@dataclass(frozen=True)
class Floors:
    """Lower bounds that leave every utterance a path."""

    variance: np.ndarray | float = SMALLEST_VARIANCE  # broadcasts to (S, D)
    share: float = 1e-3  # of a weight or a duration, relative to a uniform share
    frames: float = 1e-6  # a state that emitted fewer is starved, and keeps its values


def estimate(
    prior: States,
    statistics: Statistics,
    update: Collection[Parameter],
    floors: Floors,
    *,
    relevance: float = 0.0,
    slope_relevance: float | None = None,
) -> States:
    """Re-estimates the parameters in `update`, counting `prior` as `relevance` frames a state."""
    frames, spreads = statistics.frames[:, None], statistics.spreads[:, None]
    has_data = frames >= floors.frames
    states = prior
    if "midpoints" in update:
        midpoints = _blend(statistics.sums, frames, prior.midpoints, relevance, has_data)
        states = replace(states, midpoints=midpoints)
    if "slopes" in update:
        strength = relevance if slope_relevance is None else slope_relevance
        sloped = has_data & (spreads >= floors.frames)
        slopes = _blend(statistics.moments, spreads, prior.slopes, strength, sloped)
        states = replace(states, slopes=slopes)
    if "variances" in update:
        expected = prior.variances + (states.midpoints - prior.midpoints) ** 2
        variances = _blend(residuals(statistics, states), frames, expected, relevance, has_data)
        states = replace(states, variances=np.maximum(variances, floors.variance))
    if "weights" in update:
        counts = statistics.segments.sum(axis=1) + relevance * prior.n_states * prior.weights
        states = replace(states, weights=floored_shares(counts, floors.share))
    if "durations" in update:
        shares = floored_shares(statistics.segments + relevance * prior.durations, floors.share)
        states = replace(states, durations=np.where(has_data, shares, prior.durations))
    return states


def _blend(
    total: np.ndarray, count: np.ndarray, prior: np.ndarray, relevance: float, has_data: np.ndarray
) -> np.ndarray:
    blended = float(relevance) * prior
    blended += total
    blended /= np.where(has_data, count + relevance, 1).astype(prior.dtype)
    starved = ~has_data[:, 0]
    blended[starved] = prior[starved]
    return blended


def residuals(statistics: Statistics, states: States) -> np.ndarray:
    """Returns Σ(y - c - um)² (S, D), the squared distances of frames from the states' lines."""
    c, m = states.midpoints, states.slopes
    return (
        statistics.squares
        - c * (2 * statistics.sums - statistics.frames[:, None] * c)
        - m * (2 * statistics.moments - statistics.spreads[:, None] * m)
    )


def floored_shares(counts: np.ndarray, floor: float) -> np.ndarray:
    """Returns the likeliest probabilities on the last axis, none under `floor` times uniform.

    Flooring and then renormalising is not the likeliest, and could lower the objective.
    """
    least = floor / counts.shape[-1]
    counts = np.where(counts.sum(axis=-1, keepdims=True) > 0, counts, 1.0)
    held = np.zeros(counts.shape, dtype=bool)
    while True:
        free = np.where(held, 0.0, counts)
        room = 1 - least * held.sum(axis=-1, keepdims=True)
        shares = np.where(held, least, room * free / free.sum(axis=-1, keepdims=True))
        if not (shares < least).any():
            return shares
        held |= shares < least


def global_variance(statistics: Statistics) -> np.ndarray:
    """Returns the variance (D,) of all the frames, whichever state emitted them."""
    n_frames = statistics.frames.sum()
    mean = statistics.sums.sum(axis=0) / n_frames
    return np.maximum(statistics.squares.sum(axis=0) / n_frames - mean**2, 0.0)


def select(states: States, chosen: np.ndarray) -> States:
    """Returns the states at some indices, in that order, with their weights as they were."""
    return States(**{name: values[chosen] for name, values in vars(states).items()})


def split_heaviest(states: States, n_states: int) -> States:
    """Grows to `n_states` by halving the heaviest states, each once before any twice."""
    while (missing := n_states - states.n_states) > 0:
        parents = np.argsort(-states.weights, kind="stable")[:missing]
        twins = states.n_states + np.arange(len(parents))
        states = select(states, np.concatenate([np.arange(states.n_states), parents]))
        step = SPLIT_DISTANCE * np.sqrt(states.variances[parents])
        states.midpoints[parents] -= step
        states.midpoints[twins] += step
        states.weights[parents] /= 2
        states.weights[twins] /= 2
    return states


def reseed(states: States, starved: np.ndarray) -> States:
    """Replaces the states of a mask by halves of the heaviest others."""
    if starved.all() or not starved.any():
        return states
    kept = select(states, np.flatnonzero(~starved))
    return split_heaviest(replace(kept, weights=kept.weights / kept.weights.sum()), states.n_states)


def with_max_duration(states: States, max_duration: int) -> States:
    """Gives the states uniform durations, unless they have this many durations already."""
    if max_duration == states.max_duration:
        return states
    return replace(states, durations=np.full((states.n_states, max_duration), 1 / max_duration))
