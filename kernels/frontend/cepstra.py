"""From samples to cepstra, in bounded memory, and from cepstra back to spectra."""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache

import numpy as np

from . import lanes
from .analysis import FULL_SCALE, Analysis
from .lanes import LANES
from .shaping import Level
from .speech import DECIBEL

BATCH = 64 * LANES  # frames


def analyse(chunks: Iterable[np.ndarray], analysis: Analysis) -> tuple[np.ndarray, np.ndarray]:
    """Float32 cepstra c0..cN (T, N + 1) and natural log energy (T,), on HTK's scale.

    `chunks` are consecutive runs of samples, full scale being 1. How they are cut changes no bit.
    """
    transform = _transform(analysis)
    cepstra, energy = [np.empty((0, analysis.cepstra + 1), np.float32)], [np.empty(0, np.float32)]
    for samples, n_frames in _batches(chunks, analysis):
        squares = np.empty((-(-n_frames // LANES), LANES), np.float32)
        with np.errstate(all="ignore"):
            blocks = transform(samples, squares).transpose(0, 2, 1)
            cepstra.append(blocks.reshape(squares.size, -1)[:n_frames])
            energy.append(_floored_log(squares.ravel()[:n_frames] * np.float32(FULL_SCALE**2)))
        if not (np.isfinite(energy[-1]).all() and np.isfinite(cepstra[-1]).all()):
            raise ValueError("some samples are NaN, infinite or far beyond full scale")
    return np.concatenate(cepstra, dtype=np.float32), np.concatenate(energy)


def log_spectra(
    statics: np.ndarray, analysis: Analysis, level: Level = "c0", n_points: int = 128
) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spaced hertz (F,), and the decibels (..., F) that `statics` (..., K) stand for.

    `statics` are laid out as `shape` gives them. Pre-emphasis is not undone, and if means were
    removed, the result is relative to the mean spectrum. Log energy only sets the overall level.
    """
    first = int(level != "c0")
    cepstra = statics[..., 1:] if level == "energy" else statics
    if analysis.kind == "lpcc":
        hertz = np.linspace(0, analysis.rate / 2, n_points)
        basis = 2 * np.cos(
            np.outer(np.arange(analysis.cepstra + 1), np.linspace(0, math.pi, n_points))
        )
    else:
        hertz = np.linspace(*analysis.band, n_points)
        basis = analysis.cosines(analysis.filter_position(hertz))
        basis[0] /= 2
        basis *= 2 if analysis.spectrum == "magnitude" else 1
    basis /= analysis.lifter_weights()[:, None]
    log_power = cepstra @ basis[first : first + cepstra.shape[-1]]
    return hertz, (log_power + (statics[..., :1] if level == "energy" else 0)) / DECIBEL


def _batches(chunks: Iterable[np.ndarray], analysis: Analysis) -> Iterator[tuple[np.ndarray, int]]:
    """One buffer, refilled for each BATCH frames, and how many frames it holds."""
    advance = BATCH * analysis.shift_samples
    buffer = np.empty(advance + analysis.window_samples, np.float32)
    filled = 0
    for chunk in chunks:
        if np.ndim(chunk) != 1 or chunk.dtype.kind != "f":
            raise ValueError("samples must come as a list of one-dimensional arrays of floats")
        while len(chunk):
            taken = min(len(chunk), len(buffer) - filled)
            buffer[filled : filled + taken] = chunk[:taken]
            chunk, filled = chunk[taken:], filled + taken
            if filled == len(buffer):
                yield buffer, BATCH
                buffer[:-advance] = buffer[advance:]
                filled -= advance
    buffer[filled : filled + (LANES + 1) * analysis.shift_samples] = 0
    if n_frames := analysis.n_frames(filled):
        yield buffer, n_frames


def _floored_log(values: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(values, 1, out=values), out=values)


def _framing(analysis: Analysis) -> tuple[int, np.ndarray, np.float32]:
    window = (FULL_SCALE * np.hamming(analysis.window_samples)).astype(np.float32)
    return analysis.shift_samples, window, np.float32(analysis.preemphasis)


class _FilterBank:
    """Gives cepstra (blocks, N + 1, LANES), and fills `squares` with each frame's energy."""

    def __init__(self, analysis: Analysis) -> None:
        size, bins = analysis.transform_size, analysis.bins()
        reversed_bits = np.zeros(1, np.int64)
        while len(reversed_bits) < size // 2:
            reversed_bits = np.concatenate([2 * reversed_bits, 2 * reversed_bits + 1])
        slots = (2 * reversed_bits[:, None] + [0, 1]).ravel()
        angles = -2 * math.pi * np.arange(size // 2) / size
        roots = np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32)
        shares, triangles = np.modf(analysis.filter_position(bins * analysis.rate / size))
        bank = int(bins[0]), triangles.astype(np.int64), shares.astype(np.float32)
        self.tables = *_framing(analysis), slots, roots, *bank, analysis.spectrum == "magnitude"
        cosines = analysis.cosines(np.arange(1, analysis.filters + 1))
        self.basis = (analysis.lifter_weights()[:, None] * cosines).astype(np.float32)

    def __call__(self, samples: np.ndarray, squares: np.ndarray) -> np.ndarray:
        outputs = np.zeros((len(squares), self.basis.shape[1] + 2, LANES), np.float32)
        lanes.filter_spectra(samples, *self.tables, outputs, squares)
        return self.basis @ _floored_log(outputs)[:, 1:-1]  # a product of one shape for each block


class _Predictor:
    """The same for linear prediction, whose c0 is the log of the gain."""

    def __init__(self, analysis: Analysis) -> None:
        slots = np.arange(analysis.window_samples + 3)
        self.tables = *_framing(analysis), slots, analysis.prediction_order
        self.lifter = analysis.lifter_weights()[:, None]

    def __call__(self, samples: np.ndarray, squares: np.ndarray) -> np.ndarray:
        cepstra = np.empty((len(squares), len(self.lifter), LANES))
        lanes.predict_linearly(samples, *self.tables, cepstra, squares)
        cepstra[:, 0] = np.log(cepstra[:, 0]) / 2
        return (cepstra * self.lifter).astype(np.float32)


@lru_cache(maxsize=32)
def _transform(analysis: Analysis) -> _FilterBank | _Predictor:
    return _Predictor(analysis) if analysis.kind == "lpcc" else _FilterBank(analysis)
