"""From samples to cepstra, in bounded memory, and from cepstra back to spectra."""

import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import numpy as np

from ..compile.simd import aligned, padded
from ..compile.simd_types import LANES
from . import lanes
from .analysis import FULL_SCALE, Analysis
from .filter_banks import KALDI_FLOOR, FilterBank
from .shaping import Level
from .speech import DECIBEL


def analyse(chunks: Iterable[np.ndarray], analysis: Analysis) -> tuple[np.ndarray, np.ndarray]:
    """Float32 cepstra c0..cN (T, N + 1) and natural log energy (T,), on HTK's scale.

    `chunks` are consecutive runs of samples, full scale being 1. How they are cut changes no bit.
    A `FilterBank` gives the natural log of each filter's output in place of the cepstra.
    """
    transform = _transform(analysis)
    found = [transform(samples) for samples in _batches(map(_checked, chunks), analysis)]
    if not found:
        return np.empty((0, analysis.cepstra + 1), np.float32), np.empty(0, np.float32)
    cepstra, energy = map(_joined, zip(*found, strict=True))
    return cepstra, energy


def filter_outputs(
    chunks: Iterable[np.ndarray], analysis: Analysis, n_channels: int = 1
) -> list[np.ndarray]:
    """Each channel's float32 filter outputs (filters, T), with no floor and no logarithm.

    `chunks` are consecutive runs of samples, each (samples, channels).
    """
    bank = _filters(analysis)
    found = [[bank.outputs(each) for each in batch.T] for batch in _batches(chunks, analysis)]
    if not found:
        return [np.empty((analysis.filters, 0), np.float32)] * n_channels
    return [_joined(batches, axis=1) for batches in zip(*found, strict=True)]


def filter_batches(chunks: Iterable[np.ndarray], analysis: Analysis) -> Iterator[np.ndarray]:
    """The same for one channel's runs of samples, as consecutive batches (frames, filters)."""
    bank = _filters(analysis)
    for samples in _batches(map(_checked, chunks), analysis):
        yield np.ascontiguousarray(bank.outputs(samples).T)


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


def _checked(chunk: np.ndarray) -> np.ndarray:
    if np.ndim(chunk) != 1 or chunk.dtype.kind != "f":
        raise ValueError("samples must come as a list of one-dimensional arrays of floats")
    return chunk


def _batches(chunks: Iterable[np.ndarray], analysis: Analysis) -> Iterator[np.ndarray]:
    """Runs of samples that each hold the next frames exactly."""
    waiting, start = (), 0  # of the next frame, which may lie beyond the samples that are waiting
    shift, window = analysis.shift_samples, analysis.window_samples
    for chunk in chunks:
        if start < len(waiting):
            waiting, start = np.concatenate([waiting[start:], chunk]), 0
        else:
            waiting, start = chunk, start - len(waiting)
        if n_frames := analysis.n_frames(len(waiting) - start):
            yield waiting[start : start + (n_frames - 1) * shift + window]
            start += n_frames * shift


def _joined(batches: Sequence[np.ndarray], axis: int = 0) -> np.ndarray:
    return np.ascontiguousarray(batches[0]) if len(batches) == 1 else np.concatenate(batches, axis)


def _require_finite(is_finite: bool) -> None:
    if not is_finite:
        raise ValueError("some samples are NaN, infinite or far beyond full scale")


class _Transform(threading.local, ABC):
    """The tables and scratch arrays of one analysis. Each thread has its own."""

    def __init__(self, analysis: Analysis, n_rows: int) -> None:
        self.window, self.shift = analysis.window_samples, analysis.shift_samples
        self.width = analysis.cepstra + 1
        self.block = aligned((padded(self.width), LANES))
        self.framing = lanes.Framing(
            window=(FULL_SCALE * analysis.window_weights()).astype(np.float32),
            shift=self.shift,
            emphasis=np.float32(analysis.preemphasis),
            offset_weight=np.float32(1 / self.window if analysis.remove_offset else 0),
            energy_scale=np.float32(FULL_SCALE**2),
            frames=aligned((n_rows, LANES)),
        )

    def __call__(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Gives a batch's cepstra (T, N + 1) and log energy (T,)."""
        samples, energy, n_frames = self.prepared(samples)
        return self.cepstra(samples, energy)[:n_frames], energy[:n_frames]

    def prepared(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
        """Gives samples that fill a vector, room for their energy, and the true count of frames."""
        n_frames = 1 + (len(samples) - self.window) // self.shift
        if n_frames < LANES:
            samples = np.concatenate([samples, np.zeros((LANES - n_frames) * self.shift)])
        if samples.dtype != np.float32 or not samples.flags.carray:  # the kernels' one signature
            with np.errstate(over="ignore"):
                samples = samples.astype(np.float32)
        return samples, np.empty(max(n_frames, LANES), np.float32), n_frames

    @abstractmethod
    def cepstra(self, samples: np.ndarray, energy: np.ndarray) -> np.ndarray:
        """Fills `energy`, and gives at least as many rows of cepstra."""


class _Filters(_Transform):
    def __init__(self, analysis: Analysis) -> None:
        size, self.n_filters = analysis.transform_size, analysis.filters
        super().__init__(analysis, size)
        reversed_bits = np.zeros(1, np.int64)
        while len(reversed_bits) < size // 2:
            reversed_bits = np.concatenate([2 * reversed_bits, 2 * reversed_bits + 1])
        angles = -2 * math.pi * np.arange(size // 2) / size
        roots = np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32)
        triangles = analysis.triangles().astype(np.float32)
        extents = np.array([np.flatnonzero(row)[[0, -1]] + [0, 1] for row in triangles])
        is_magnitude, spectrum = analysis.spectrum == "magnitude", aligned(size // 2 * LANES)
        self.tables = self.framing, roots, reversed_bits, triangles, extents, is_magnitude, spectrum
        cosines = analysis.cosines(np.arange(1, self.n_filters + 1))
        self.basis = np.zeros((self.n_filters, padded(self.width, lanes.AT_ONCE)), np.float32)
        self.basis[:, : self.width] = cosines.T * analysis.lifter_weights()
        self.logs = aligned((self.n_filters, LANES))

    def outputs(self, samples: np.ndarray) -> np.ndarray:
        """Gives each filter's output (filters, T) for a batch."""
        samples, energy, n_frames = self.prepared(samples)
        return self.filtered(samples, energy)[:, :n_frames]

    def filtered(self, samples: np.ndarray, energy: np.ndarray) -> np.ndarray:
        outputs = np.empty((self.n_filters, len(energy)), np.float32)
        _require_finite(lanes.filter_spectra(samples, *self.tables, outputs, energy))
        return outputs

    def cepstra(self, samples: np.ndarray, energy: np.ndarray) -> np.ndarray:
        outputs = self.filtered(samples, energy)
        cepstra = np.empty((len(energy) + LANES, self.width), np.float32)
        lanes.cosine_transform(outputs, self.basis, self.logs, self.block, cepstra)
        return cepstra


class _LogFilters(_Filters):
    def cepstra(self, samples: np.ndarray, energy: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(self.filtered(samples, energy), KALDI_FLOOR)).T.copy()


class _Predictor(_Transform):
    def __init__(self, analysis: Analysis) -> None:
        super().__init__(analysis, analysis.window_samples)
        order, widened = analysis.prediction_order, aligned((self.window, LANES), 0, np.float64)
        lags, weights = aligned((2, max(order + lanes.AT_ONCE, self.width), LANES), 0, np.float64)
        lifter = analysis.lifter_weights()
        self.tables = self.framing, order, lifter, widened, lags, weights, self.block

    def cepstra(self, samples: np.ndarray, energy: np.ndarray) -> np.ndarray:
        cepstra = np.empty((len(energy) + LANES, self.width), np.float32)
        _require_finite(lanes.predict_linearly(samples, *self.tables, cepstra, energy))
        return cepstra


@lru_cache(maxsize=32)
def _transform(analysis: Analysis) -> _Transform:
    if isinstance(analysis, FilterBank):
        return _LogFilters(analysis)
    return _Predictor(analysis) if analysis.kind == "lpcc" else _Filters(analysis)


def _filters(analysis: Analysis) -> _Filters:
    bank = _transform(analysis)
    assert isinstance(bank, _Filters)
    return bank
