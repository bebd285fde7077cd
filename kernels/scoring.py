"""Scores from Baum-Welch statistics alone, as inner products of a model's and a test's vector.

Everything is measured from the universal background model (UBM), in its deviations. There its
states have no midpoint, no slope and unit variance, a speaker's are small offsets, and float32 is
precise enough.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from .estimation import Parameter, residuals
from .states import States, Statistics, spread_of_durations


def whiten(statistics: Statistics, background: States, *, squares: bool) -> Statistics:
    """Returns the statistics of (y - c0 - u m0) / σ0, where c0, m0 and σ0 are the UBM's."""
    deviations = np.sqrt(background.variances)
    sums = (statistics.sums - statistics.frames[:, None] * background.midpoints) / deviations
    whitened = replace(statistics, sums=sums)
    if background.max_duration > 1:
        moments = statistics.moments - statistics.spreads[:, None] * background.slopes
        whitened = replace(whitened, moments=moments / deviations)
    if squares:
        whitened = replace(
            whitened, squares=residuals(statistics, background) / background.variances
        )
    return whitened


def without_common_shift(whitened: Statistics, background: States, share: float) -> Statistics:
    """Removes a share of the likeliest shift of all the midpoints, which a fixed channel causes.

    Unlike the frames' mean, that shift does not depend on which sounds were spoken.
    """
    scales = (background.variances**-0.5).astype(np.float32)
    per_shift = whitened.frames.astype(np.float32)[:, None] * scales
    shift = (whitened.sums * scales).sum(axis=0) / (per_shift * scales).sum(axis=0)
    return replace(whitened, sums=whitened.sums - per_shift * (share * shift))


def origin(background: States) -> States:
    """Returns the UBM as measured from itself."""
    zeros = np.zeros_like(background.midpoints)
    return replace(background, midpoints=zeros, slopes=zeros, variances=zeros + 1)


def displace(background: States, offsets: States) -> States:
    """Returns a speaker's states in the features' own units."""
    deviations = np.sqrt(background.variances)
    return replace(
        offsets,
        midpoints=background.midpoints + offsets.midpoints * deviations,
        slopes=background.slopes + offsets.slopes * deviations,
        variances=background.variances * offsets.variances,
    )


def model_vector(
    offsets: States, background: States, adapted: Collection[Parameter], weight_scale: float
) -> np.ndarray:
    """Returns each whitened statistic's weight in the log-likelihood ratio on one alignment."""
    midpoints, slopes = offsets.midpoints, offsets.slopes
    per_frame, variance_terms = np.zeros(offsets.n_states), []
    if "variances" in adapted:
        precisions = 1 / offsets.variances
        midpoints, slopes = midpoints * precisions, slopes * precisions
        per_frame = np.log(precisions).sum(axis=1) / 2
        variance_terms = [(1 - precisions) / 2]
    per_frame = per_frame - np.vecdot(midpoints, offsets.midpoints) / 2
    per_spread = -np.vecdot(slopes, offsets.slopes) / 2
    per_segment = np.outer(per_frame, np.arange(1, offsets.max_duration + 1))
    per_segment += np.outer(per_spread, spread_of_durations(offsets.max_duration))
    if "weights" in adapted:
        per_segment += weight_scale * _log_ratio(offsets.weights, background.weights)[:, None]
    if "durations" in adapted:
        per_segment += _log_ratio(offsets.durations, background.durations)
    slope_terms = [slopes] if "slopes" in adapted else []
    return _flat([per_segment, midpoints, *slope_terms, *variance_terms])


def statistics_vector(whitened: Statistics, adapted: Collection[Parameter]) -> np.ndarray:
    """Returns the test's statistics per frame, in the order of `model_vector`."""
    parts = [whitened.segments, whitened.sums]
    if "slopes" in adapted:
        parts.append(whitened.moments)
    if "variances" in adapted:
        parts.append(whitened.squares)
    return _flat(parts) / np.float32(whitened.frames.sum())


def supervector(
    whitened: Statistics, occupancy: np.ndarray, *, relevance: float, slopes: bool
) -> np.ndarray:
    """Returns MAP offsets weighted by the root of the UBM's n (U for slopes), at unit length.

    `occupancy` (S, τ) counts the UBM's segments of each duration.
    """
    n_durations = occupancy.shape[1]
    kinds = [(whitened.sums, np.arange(1.0, n_durations + 1))]
    if slopes and n_durations > 1:
        kinds.append((whitened.moments, spread_of_durations(n_durations)))
    parts = []
    for totals, per_segment in kinds:
        factors = np.sqrt(occupancy @ per_segment) / (whitened.segments @ per_segment + relevance)
        parts.append(totals * factors.astype(np.float32)[:, None])
    return unit_length(_flat(parts))


def even_supervector(whitened: Statistics, *, relevance: float, slopes: bool) -> np.ndarray:
    """Returns the directions in which the states moved, so that no few states dominate.

    A state's sums are scaled to length 1, or less if they are no longer than those of `relevance`
    frames of the UBM's own.
    """
    has_slopes, parts = slopes and whitened.segments.shape[1] > 1, []
    for totals in [whitened.sums, whitened.moments] if has_slopes else [whitened.sums]:
        squared_lengths = np.square(totals).sum(axis=1, keepdims=True)
        parts.append(totals / np.sqrt(squared_lengths + relevance * totals.shape[1]))
    return unit_length(_flat(parts))


def unit_length(vectors: np.ndarray) -> np.ndarray:
    """Scales the last axis to length 1, so that an inner product is a cosine. Zeros stay zeros."""
    lengths = np.sqrt(np.square(vectors).sum(axis=-1, keepdims=True))
    return vectors / np.where(lengths > 0, lengths, 1)


def _log_ratio(speaker: np.ndarray, background: np.ndarray) -> np.ndarray:
    # What the UBM rules out is on no shared path.
    possible = (background > 0) & (speaker > 0)
    return np.log(np.divide(speaker, background, out=np.ones(speaker.shape), where=possible))


def _flat(parts: list[np.ndarray]) -> np.ndarray:
    return np.concatenate([part.ravel() for part in parts], dtype=np.float32)
