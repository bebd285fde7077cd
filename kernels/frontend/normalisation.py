"""Normalising each feature by its values in the speech around a frame.

Both functions read `values` (T, K) and write its `kept` rows into K columns of `out`, from
`column` on. The window is `span` of the `speech` rows, centred on the frame but never sticking out.
"""

from functools import lru_cache

import numpy as np

from ..compile.jit import helper, kernel

MIN_VARIANCE = 1e-8  # a constant feature comes out as zeros


@helper
def _window_start(speech: np.ndarray, span: int, row: int, start: int) -> int:
    """Moves on from the window of an earlier row to that of this one."""
    while start + span < len(speech) and speech[start + span // 2] < row:
        start += 1
    return start


def standardise(
    values: np.ndarray,
    speech: np.ndarray,
    kept: np.ndarray,
    span: int,
    divide: bool,
    out: np.ndarray,
    column: int,
) -> None:
    """Removes the window's mean and, if asked, divides by its deviation. A span of 0 copies."""
    sums, squares, means, scales = np.zeros((4, values.shape[1]))
    scales += 1
    _standardise(values, speech, kept, span, divide, out, column, sums, squares, means, scales)


@kernel
def _standardise(
    values: np.ndarray,
    speech: np.ndarray,
    kept: np.ndarray,
    span: int,
    divide: bool,
    out: np.ndarray,
    column: int,
    sums: np.ndarray,
    squares: np.ndarray,
    means: np.ndarray,
    scales: np.ndarray,
) -> None:
    start = end = 0
    for i in range(len(kept)):
        row = kept[i]
        start = _window_start(speech, span, row, start)
        if span > 0 and end < start + span:
            while end < start + span:
                entering, leaving, full = speech[end], speech[end - span], end >= span
                for k in range(len(sums)):
                    new, old = np.float64(values[entering, k]), values[leaving, k] * (1.0 * full)
                    sums[k] += new - old
                    squares[k] += (new - old) * (new + old)
                end += 1
            for k in range(len(sums)):
                means[k] = sums[k] / span
                variance = squares[k] / span - means[k] * means[k]
                if divide:
                    scales[k] = 1 / np.sqrt(variance if variance > MIN_VARIANCE else MIN_VARIANCE)
        for k in range(len(sums)):
            out[i, np.uint64(column + k)] = (values[row, k] - means[k]) * scales[k]


def warp(
    values: np.ndarray,
    speech: np.ndarray,
    kept: np.ndarray,
    span: int,
    out: np.ndarray,
    column: int,
) -> None:
    """Replaces each value by the normal quantile of its rank in the window. Ties share a rank."""
    tracks = np.ascontiguousarray(values[speech].T)
    _warp(values, tracks, speech, kept, _quantiles(span), out, column)


@lru_cache(maxsize=512)
def _quantiles(span: int) -> np.ndarray:
    """Indexed by half ranks, 0 to 2 span. The two ends are for pauses, which may lie outside."""
    from statistics import NormalDist

    shares = np.arange(2 * span + 1).clip(1, 2 * span - 1) / (2 * span)
    return np.array(list(map(NormalDist().inv_cdf, shares.tolist())), np.float32)


@kernel
def _warp(
    values: np.ndarray,
    tracks: np.ndarray,
    speech: np.ndarray,
    kept: np.ndarray,
    quantiles: np.ndarray,
    out: np.ndarray,
    column: int,
) -> None:
    span = len(quantiles) // 2
    start = 0
    for i in range(len(kept)):
        start = _window_start(speech, span, kept[i], start)
        for k in range(len(tracks)):
            value, window = values[kept[i], k], tracks[k, start:]
            half_ranks = np.int32(0)
            for j in range(span):
                half_ranks = np.int32(half_ranks + (window[j] < value) + (window[j] <= value))
            out[i, column + k] = quantiles[half_ranks]
