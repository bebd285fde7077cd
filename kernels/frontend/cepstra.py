"""From samples to cepstra, in bounded memory, and from cepstra back to spectra."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import lru_cache

import numpy as np

from ..compile.simd import aligned
from ..compile.simd_types import LANES
from . import lanes
from .analysis import FULL_SCALE, Analysis
from .filter_banks import KALDI_FLOOR, FilterBank
from .shaping import Level
from .speech import DECIBEL

BATCH = 2048  # frames


def analyse(chunks: Iterable[np.ndarray], analysis: Analysis) -> tuple[np.ndarray, np.ndarray]:
    """Float32 cepstra c0..cN (T, N + 1) and natural log energy (T,), on HTK's scale.

    `chunks` are consecutive runs of samples, full scale being 1. How they are cut changes no bit.
    A `FilterBank` gives the natural log of each filter's output in place of the cepstra.
    """
    transform = _transform(analysis)
    cepstra, energy = [np.empty((0, analysis.cepstra + 1), np.float32)], [np.empty(0, np.float32)]
    for (samples,), n_frames in _batches(map(_as_column, chunks), analysis, 1):
        squares = np.empty((-(-n_frames // LANES), LANES), np.float32)
        with np.errstate(all="ignore"):
            cepstra.append(transform(samples, squares).reshape(squares.size, -1)[:n_frames])
            energy.append(_floored_log(squares.ravel()[:n_frames] * np.float32(FULL_SCALE**2)))
        _require_finite(energy[-1], cepstra[-1])
    return np.concatenate(cepstra), np.concatenate(energy)


def filter_outputs(
    chunks: Iterable[np.ndarray], analysis: Analysis, n_channels: int = 1
) -> np.ndarray:
    """The filter bank's float32 outputs (channels, filters, T), with no floor and no logarithm.

    `chunks` are consecutive runs of samples, each (samples, channels).
    """
    nothing = np.empty((n_channels, analysis.filters, 0), np.float32)
    return np.concatenate([nothing, *_filtered(chunks, analysis, n_channels)], axis=-1)


def filter_batches(chunks: Iterable[np.ndarray], analysis: Analysis) -> Iterator[np.ndarray]:
    """The same for one channel's runs of samples, as consecutive batches (frames, filters)."""
    for (outputs,) in _filtered(map(_as_column, chunks), analysis, 1):
        yield np.ascontiguousarray(outputs.T)


def _filtered(
    chunks: Iterable[np.ndarray], analysis: Analysis, n_channels: int
) -> Iterator[np.ndarray]:
    bank = _transform(analysis)
    assert isinstance(bank, _Filters)
    for channels, n_frames in _batches(chunks, analysis, n_channels):
        squares = np.empty((-(-n_frames // LANES), LANES), np.float32)
        blocks = np.stack([bank.outputs(each, squares).swapaxes(0, 1) for each in channels])
        outputs = blocks.reshape(n_channels, analysis.filters, -1)[..., :n_frames]
        _require_finite(outputs)
        yield outputs


def log_spectra(
    statics: np.ndarray, analysis: Analysis, level: Level = "c0", n_points: int = 128
) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spaced hertz (F,), and the decibels (..., F) that `statics` (..., K) stand for.

    `statics` are laid out as `shape` gives them. Pre-emphasis is not undone, and if means were
    removed, the result is relative to the mean spectrum. Log energy only sets the overall level.
    """
    if isinstance(analysis, FilterBank):
        hertz = np.linspace(*analysis.band, n_points)
        positions, filters = analysis.filter_position(hertz) - 1, np.arange(analysis.filters)
        basis = np.array([np.interp(positions, filters, each) for each in np.eye(len(filters))])
        return hertz, statics @ basis * (2 if analysis.spectrum == "magnitude" else 1) / DECIBEL
    first = 0 if level == "c0" else 1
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


def _as_column(chunk: np.ndarray) -> np.ndarray:
    if np.ndim(chunk) != 1 or chunk.dtype.kind != "f":
        raise ValueError("samples must come as a list of one-dimensional arrays of floats")
    return chunk[:, None]


def _batches(
    chunks: Iterable[np.ndarray], analysis: Analysis, n_channels: int
) -> Iterator[tuple[np.ndarray, int]]:
    """One buffer (channels, samples), refilled for each BATCH frames, and how many it holds."""
    advance = BATCH * analysis.shift_samples
    size = advance + analysis.window_samples
    buffer, filled = np.empty((n_channels, size), np.float32), 0
    for chunk in chunks:
        while len(chunk):
            taken = min(len(chunk), size - filled)
            buffer[:, filled : filled + taken] = chunk[:taken].T
            chunk, filled = chunk[taken:], filled + taken
            if filled == size:
                yield buffer, BATCH
                buffer[:, :-advance] = buffer[:, advance:]
                filled -= advance
    buffer[:, filled : filled + (LANES + 1) * analysis.shift_samples] = 0
    if n_frames := analysis.n_frames(filled):
        yield buffer, n_frames


def _require_finite(*arrays: np.ndarray) -> None:
    if not all(np.isfinite(each).all() for each in arrays):
        raise ValueError("some samples are NaN, infinite or far beyond full scale")


def _floored_log(values: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(values, 1, out=values), out=values)


class _Transform(ABC):
    """The tables of one analysis. They are shared by threads, so each call has its own scratch."""

    def __init__(self, analysis: Analysis, slots: np.ndarray) -> None:
        self.analysis, self.slots = analysis, slots
        self.window = (FULL_SCALE * analysis.window_weights()).astype(np.float32)
        self.n_steps = LANES + analysis.window_samples // analysis.shift_samples
        steps, phases = np.divmod(np.arange(analysis.window_samples), analysis.shift_samples)
        self.sources = phases * self.n_steps + steps

    @abstractmethod
    def __call__(self, samples: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """Gives cepstra (blocks, LANES, N + 1), and fills `squares` with each frame's energy."""

    def framing(self) -> tuple[lanes.Framing, np.ndarray]:
        """With scratch for the windowed frames."""
        emphasis = np.float32(self.analysis.preemphasis)
        offset_weight = np.float32(1 / len(self.window) if self.analysis.remove_offset else 0)
        phases = np.empty((self.analysis.shift_samples, self.n_steps), np.float32)
        framing = self.window, emphasis, offset_weight, self.sources, self.slots, phases
        return lanes.Framing(*framing), aligned((len(self.slots), LANES))


class _Filters(_Transform):
    def __init__(self, analysis: Analysis) -> None:
        n_pairs = analysis.transform_size // 2
        reversed_bits = np.zeros(1, np.int64)
        while len(reversed_bits) < n_pairs:
            reversed_bits = np.concatenate([2 * reversed_bits, 2 * reversed_bits + 1])
        super().__init__(analysis, (2 * reversed_bits[:, None] + [0, 1]).ravel())
        angles = -math.pi * np.arange(n_pairs) / n_pairs
        roots = np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32)
        triangles = analysis.triangles().astype(np.float32)
        extents = np.array([np.flatnonzero(row)[[0, -1]] + [0, 1] for row in triangles])
        self.tables = roots, triangles, extents, analysis.spectrum == "magnitude"
        cosines = analysis.cosines(np.arange(1, analysis.filters + 1))
        self.basis = (cosines.T * analysis.lifter_weights()).astype(np.float32, order="C")

    def outputs(self, samples: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """Gives each filter's output (blocks, filters, LANES), and fills `squares`."""
        spectrum = aligned(self.analysis.transform_size // 2 * LANES)
        outputs = np.empty((len(squares), self.analysis.filters, LANES), np.float32)
        lanes.filter_spectra(samples, *self.framing(), *self.tables, spectrum, outputs, squares)
        return outputs

    def __call__(self, samples: np.ndarray, squares: np.ndarray) -> np.ndarray:
        # One small product for each block: BLAS then has no choice of threads to change the bits.
        return _floored_log(self.outputs(samples, squares)).mT @ self.basis


class _LogFilters(_Filters):
    def __call__(self, samples: np.ndarray, squares: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(self.outputs(samples, squares), KALDI_FLOOR)).mT


class _Predictor(_Transform):
    """Its c0 is the log of the gain."""

    def __init__(self, analysis: Analysis) -> None:
        super().__init__(analysis, np.arange(analysis.window_samples))
        self.lifter = analysis.lifter_weights().astype(np.float32)

    def __call__(self, samples: np.ndarray, squares: np.ndarray) -> np.ndarray:
        order, n_rows = self.analysis.prediction_order, len(self.lifter)
        lags, weights = aligned((2, max(order + lanes.LAGS_AT_ONCE, n_rows), LANES), 0, np.float64)
        cepstra = np.empty((len(squares), n_rows, LANES), np.float32)
        lanes.predict_linearly(samples, *self.framing(), order, lags, weights, cepstra, squares)
        cepstra[:, 0] = np.log(cepstra[:, 0]) / 2
        return cepstra.mT * self.lifter


@lru_cache(maxsize=32)
def _transform(analysis: Analysis) -> _Transform:
    if isinstance(analysis, FilterBank):
        return _LogFilters(analysis)
    return _Predictor(analysis) if analysis.kind == "lpcc" else _Filters(analysis)
