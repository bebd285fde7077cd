"""Normalising each feature of float32 `frames` (T, D) by its values in the rows of `speech`.

A sliding window is `span` of those rows, centred on the frame but never sticking out.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..compile.jit import lean_helper, lean_kernel
from ..compile.simd import broadcast, fma, load, load_first, narrow, no_unrolling, store, widen
from ..compile.simd_types import LANES

MIN_VARIANCE = 1e-8  # a constant feature comes out as zeros


class Prior(NamedTuple):
    """A mean and a variance for each feature, and the number of frames that each counts for."""

    moments: np.ndarray  # (2, D) float64
    relevances: np.ndarray  # (2, D) float64


_NO_PRIOR = Prior(np.empty((2, 0)), np.empty((2, 0)))


def moments(frames: np.ndarray, speech: np.ndarray) -> np.ndarray:
    """The mean and the variance (2, D), in float64."""
    return _padded_moments(frames, speech)[:, : frames.shape[1]]


def standardise(frames: np.ndarray, speech: np.ndarray, divide: bool, prior: Prior | None) -> None:
    """Removes the mean in place and, if asked, divides by the deviation.

    With a prior, both are MAP estimates.
    """
    _standardise(frames, _padded_moments(frames, speech), len(speech), *prior or _NO_PRIOR, divide)


def _padded_moments(frames: np.ndarray, speech: np.ndarray) -> np.ndarray:
    found = np.empty((2, frames.shape[1] + LANES))
    _measure(frames, speech, found)
    return found


@lean_kernel
def _measure(frames: np.ndarray, speech: np.ndarray, found: np.ndarray) -> None:
    no_unrolling()
    width = frames.shape[1]
    for k in range(0, width, LANES):
        sums = squares = widen(broadcast(0))
        for row in speech:
            values = widen(load_first(frames, row * width + k, width - k))
            sums, squares = sums + values, fma(values, values, squares)
        mean = sums / len(speech)
        store(found, k, mean)
        store(found, found.shape[1] + k, squares / len(speech) - mean * mean)


@lean_helper
def _scale(variance: float, divide: bool) -> float:
    return 1 / np.sqrt(max(variance, MIN_VARIANCE)) if divide else 1.0


@lean_kernel
def _standardise(
    frames: np.ndarray,
    found: np.ndarray,
    count: int,
    prior: np.ndarray,
    relevances: np.ndarray,
    divide: bool,
) -> None:
    no_unrolling()
    width, scales_start = frames.shape[1], found.shape[1]
    for i in range(2):
        for k in range(prior.shape[1]):
            share = relevances[i, k] / (count + relevances[i, k])
            found[i, k] += share * (prior[i, k] - found[i, k])
    for k in range(width):
        found[1, k] = _scale(found[1, k], divide)
    # Vectors run on from one frame into the next, so the means and scales start again too.
    for k in range(LANES):
        found[0, width + k], found[1, width + k] = found[0, k], found[1, k]
    n_whole, column, step = frames.size - frames.size % LANES, 0, LANES % width
    for at in range(0, n_whole, LANES):
        centred = widen(load(frames, at)) - load(found, column)
        store(frames, at, narrow(centred * load(found, scales_start + column)))
        column += step
        if column >= width:
            column -= width
    for at in range(n_whole, frames.size):
        row, k = at // width, at % width
        frames[row, k] = (frames[row, k] - found[0, k]) * found[1, k]


@lean_helper
def _window_start(speech: np.ndarray, span: int, row: int, start: int) -> int:
    """Moves on from the window of an earlier row to that of this one."""
    while start + span < len(speech) and speech[start + span // 2] < row:
        start += 1
    return start


def standardised_in_windows(
    frames: np.ndarray, speech: np.ndarray, span: int, divide: bool
) -> np.ndarray:
    """Removes a sliding window's mean and, if asked, divides by its deviation."""
    out = np.empty_like(frames)
    sums, squares, means, scales = np.zeros((4, frames.shape[1]))
    _slide(frames, speech, span, divide, out, sums, squares, means, scales)
    return out


@lean_kernel
def _slide(
    frames: np.ndarray,
    speech: np.ndarray,
    span: int,
    divide: bool,
    out: np.ndarray,
    sums: np.ndarray,
    squares: np.ndarray,
    means: np.ndarray,
    scales: np.ndarray,
) -> None:
    start = end = 0
    for row in range(len(frames)):
        start = _window_start(speech, span, row, start)
        if end < start + span:
            while end < start + span:
                entering, leaving, is_full = speech[end], speech[end - span], end >= span
                for k in range(len(sums)):
                    new = np.float64(frames[entering, k])
                    old = np.float64(frames[leaving, k]) if is_full else 0.0
                    sums[k] += new - old
                    squares[k] += (new - old) * (new + old)
                end += 1
            for k in range(len(sums)):
                means[k] = sums[k] / span
                scales[k] = _scale(squares[k] / span - means[k] * means[k], divide)
        for k in range(len(sums)):
            out[row, k] = (frames[row, k] - means[k]) * scales[k]


def warp(frames: np.ndarray, speech: np.ndarray, span: int) -> None:
    """Replaces each value by the normal quantile of its rank in the window. Ties share a rank."""
    _warp(frames, frames[speech].T.copy(), speech, _quantiles(span))


@lru_cache(maxsize=512)
def _quantiles(span: int) -> np.ndarray:
    """Indexed by half ranks, 0 to 2 span. The two ends are for pauses, which may lie outside."""
    from statistics import NormalDist

    shares = np.arange(2 * span + 1).clip(1, 2 * span - 1) / (2 * span)
    return np.array(list(map(NormalDist().inv_cdf, shares.tolist())), np.float32)


@lean_kernel
def _warp(
    frames: np.ndarray, tracks: np.ndarray, speech: np.ndarray, quantiles: np.ndarray
) -> None:
    span = len(quantiles) // 2
    start = 0
    for row in range(len(frames)):
        start = _window_start(speech, span, row, start)
        for k in range(len(tracks)):
            value, window = frames[row, k], tracks[k, start:]
            half_ranks = np.int32(0)
            for j in range(span):
                half_ranks = np.int32(half_ranks + (window[j] < value) + (window[j] <= value))
            frames[row, k] = quantiles[half_ranks]
