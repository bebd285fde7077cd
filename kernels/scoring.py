"""Scores from Baum-Welch statistics alone, as inner products of a model's and a test's vector.

Everything is measured from the universal background model (UBM), in its deviations. There its
states have no midpoint, no slope and unit variance, a speaker's are small offsets, and float32 is
precise enough.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from . import state_rows
from .estimation import Parameter, residuals
from .states import States, Statistics, spread_of_durations


def whiten(statistics: Statistics, background: States, *, squares: bool) -> Statistics:
    """Returns the float32 statistics of (y - c0 - u m0) / σ0, where c0, m0 and σ0 are the UBM's.

    A GMM's moments, and squares that are not asked for, are passed on as they are.
    """
    variances, moments, squared = background.variances, statistics.moments, statistics.squares
    sums = state_rows.whitened(statistics.sums, statistics.frames, background.midpoints, variances)
    if background.max_duration > 1:
        moments = state_rows.whitened(moments, statistics.spreads, background.slopes, variances)
    if squares:
        squared = (residuals(statistics, background) / variances).astype(np.float32)
    segments = statistics.segments.astype(np.float32)
    return Statistics(segments, sums, moments, squared, statistics.log_likelihood)


def without_common_shift(whitened: Statistics, background: States, share: float) -> Statistics:
    """Removes a share of the likeliest shift of all the midpoints, which a fixed channel causes.

    Unlike the frames' mean, that shift does not depend on which sounds were spoken.
    """
    sums = state_rows.without_shift(whitened.sums, whitened.frames, background.variances, share)
    return replace(whitened, sums=sums)


def origin(background: States) -> States:
    """Returns the UBM as measured from itself."""
    zeros = np.zeros(background.midpoints.shape, np.float32)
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
    per_frame, slope_terms, variance_terms = 0.0, [], []
    if "variances" in adapted:
        precisions = 1 / offsets.variances
        midpoints, slopes = midpoints * precisions, slopes * precisions
        per_frame = np.log(precisions).sum(axis=1) / 2
        variance_terms = [(1 - precisions) / 2]
    per_frame = per_frame - state_rows.row_products(midpoints, offsets.midpoints) / 2
    per_segment = per_frame[:, None] * np.arange(1.0, offsets.max_duration + 1)
    if "slopes" in adapted:
        energies = state_rows.row_products(slopes, offsets.slopes)
        per_segment -= energies[:, None] * (spread_of_durations(offsets.max_duration) / 2)
        slope_terms = [slopes]
    if "weights" in adapted:
        per_segment += weight_scale * _log_ratio(offsets.weights, background.weights)[:, None]
    if "durations" in adapted:
        per_segment += _log_ratio(offsets.durations, background.durations)
    return _flat([per_segment, midpoints, *slope_terms, *variance_terms])


def statistics_vector(whitened: Statistics, adapted: Collection[Parameter]) -> np.ndarray:
    """Returns the test's statistics per frame, in the order of `model_vector`."""
    parts = [whitened.segments, whitened.sums]
    if "slopes" in adapted:
        parts.append(whitened.moments)
    if "variances" in adapted:
        parts.append(whitened.squares)
    vector = _flat(parts)
    vector *= np.float32(1 / whitened.frames.sum())
    return vector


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
        parts.append((totals, factors))
    return unit_length(state_rows.scaled_vector(parts))


def even_supervector(whitened: Statistics, *, relevance: float, slopes: bool) -> np.ndarray:
    """Returns the directions in which the states moved, so that no few states dominate.

    A state's sums are scaled to length 1, or less if they are no longer than those of `relevance`
    frames of the UBM's own.
    """
    has_slopes, parts = slopes and whitened.segments.shape[1] > 1, []
    for totals in [whitened.sums, whitened.moments] if has_slopes else [whitened.sums]:
        squared_lengths = state_rows.row_products(totals, totals)
        parts.append((totals, 1 / np.sqrt(squared_lengths + relevance * totals.shape[1])))
    return unit_length(state_rows.scaled_vector(parts))


def unit_length(vectors: np.ndarray) -> np.ndarray:
    """Scales the last axis to length 1, so that an inner product is a cosine. Zeros stay zeros."""
    lengths = np.sqrt(np.vecdot(vectors, vectors))[..., None]
    return vectors * (1 / np.where(lengths > 0, lengths, 1))


def _log_ratio(speaker: np.ndarray, background: np.ndarray) -> np.ndarray:
    # What the UBM rules out is on no shared path.
    possible = (background > 0) & (speaker > 0)
    return np.log(np.divide(speaker, background, out=np.ones(speaker.shape), where=possible))


def _flat(parts: list[np.ndarray]) -> np.ndarray:
    return np.concatenate([part.ravel() for part in parts], dtype=np.float32)
