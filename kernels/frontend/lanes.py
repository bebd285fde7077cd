"""The compiled part of analysis, with one frame in each lane of a vector.

Recursions such as the FFT's and Levinson's then run on LANES frames at once, with no shuffling.
Arrays of vectors are (rows, LANES). `samples` must hold every frame of the last block of LANES.
"""

from typing import NamedTuple

import numpy as np

from ..compile.jit import helper, kernel
from ..compile.simd import Vector, broadcast, fma, load, narrow, store, widen
from ..compile.simd_types import LANES

LAGS_AT_ONCE = 4


class Framing(NamedTuple):
    """Sample i of a frame is read from `phases` at `sources[i]`, and goes to row `slots[i]`."""

    window: np.ndarray
    emphasis: np.float32
    offset_weight: np.float32  # 1 / the window's length to remove each frame's mean, or else 0
    sources: np.ndarray
    slots: np.ndarray  # those beyond the window's length get zeros
    phases: np.ndarray  # scratch (shift, steps): the block's signal, transposed


@helper
def _window_frames(samples: np.ndarray, block: int, framing: Framing, frames: np.ndarray) -> Vector:
    """Emphasises and windows a block of frames. Returns the sums of their raw samples' squares."""
    window, emphasis, offset_weight, sources, slots, phases = framing
    # Frames overlap, so the signal is transposed once, by shifts, and not once for each frame.
    shift, n_steps = phases.shape
    for step in range(n_steps):
        for phase in range(shift):
            phases[phase, step] = samples[np.uint64((block * LANES + step) * shift + phase)]
    offset = energy = broadcast(0)
    for i in range(len(window)):
        offset += load(phases, sources[i])
    offset *= offset_weight
    previous = load(phases, 0) - offset
    for i in range(len(window)):
        sample = load(phases, sources[i]) - offset
        store(frames, slots[i] * LANES, fma(previous, -emphasis, sample) * window[i])
        energy, previous = fma(sample, sample, energy), sample
    for i in range(len(window), len(slots)):
        store(frames, slots[i] * LANES, broadcast(0))
    return energy


@helper
def _fourier_transform(points: np.ndarray, roots: np.ndarray) -> None:
    """Radix 2, in place, from bit-reversed order. Rows 2j and 2j + 1 are point j's two parts."""
    reach, n_groups = 1, len(roots) // 2
    while n_groups:
        for offset in range(reach):
            cosine, sine = roots[2 * n_groups * offset, 0], roots[2 * n_groups * offset, 1]
            for group in range(n_groups):
                low = (2 * reach * group + offset) * 2 * LANES
                high = low + reach * 2 * LANES
                real, imag = load(points, high), load(points, high + LANES)
                real, imag = fma(real, cosine, imag * -sine), fma(imag, cosine, real * sine)
                low_real, low_imag = load(points, low), load(points, low + LANES)
                store(points, low, low_real + real)
                store(points, low + LANES, low_imag + imag)
                store(points, high, low_real - real)
                store(points, high + LANES, low_imag - imag)
        reach, n_groups = 2 * reach, n_groups // 2


@helper
def _power_spectrum(points: np.ndarray, roots: np.ndarray, power: np.ndarray) -> None:
    """Bins 1 to K/2 - 1 of K real samples, from the complex transform of their K/2 pairs."""
    for k in range(1, len(roots)):
        here, mirror = 2 * k * LANES, 2 * (len(roots) - k) * LANES
        # The transforms of the even and of the odd samples, each doubled.
        even_real = load(points, here) + load(points, mirror)
        even_imag = load(points, here + LANES) - load(points, mirror + LANES)
        odd_real = load(points, here + LANES) + load(points, mirror + LANES)
        odd_imag = load(points, mirror) - load(points, here)
        cosine, sine = roots[k, 0], roots[k, 1]
        real = fma(odd_real, cosine, fma(odd_imag, -sine, even_real))
        imag = fma(odd_imag, cosine, fma(odd_real, sine, even_imag))
        store(power, k * LANES, fma(real, real, imag * imag) * 0.25)


@kernel
def filter_spectra(
    samples: np.ndarray,
    framing: Framing,
    points: np.ndarray,
    roots: np.ndarray,
    triangles: np.ndarray,
    extents: np.ndarray,
    magnitude: bool,
    spectrum: np.ndarray,
    outputs: np.ndarray,
    energy: np.ndarray,
) -> None:
    """Fills `outputs` (blocks, filters, LANES) and `energy` (blocks, LANES).

    `roots[k]` is exp(-2πik/K). `triangles` (filters, K/2) are zero outside their `extents`.
    """
    for block in range(len(outputs)):
        store(energy, block * LANES, _window_frames(samples, block, framing, points))
        _fourier_transform(points, roots)
        _power_spectrum(points, roots, spectrum)
        if magnitude:
            for i in range(len(spectrum)):
                spectrum[i] = np.sqrt(spectrum[i])
        for j in range(len(triangles)):
            total = broadcast(0)
            for k in range(extents[j, 0], extents[j, 1]):
                total = fma(load(spectrum, k * LANES), triangles[j, np.uint64(k)], total)
            store(outputs, (block * len(triangles) + j) * LANES, total)


@helper
def _autocorrelate(frames: np.ndarray, order: int, lags: np.ndarray) -> None:
    """Lags 0 to `order` and up to three more, in float64. Four at a time share their loads."""
    for group in range(order // LAGS_AT_ONCE + 1):
        lag = group * LAGS_AT_ONCE
        first = second = third = fourth = one_back = two_back = three_back = widen(broadcast(0))
        for i in range(len(frames) - lag):
            early, late = widen(load(frames, i * LANES)), widen(load(frames, (i + lag) * LANES))
            first, second = fma(late, early, first), fma(late, one_back, second)
            third, fourth = fma(late, two_back, third), fma(late, three_back, fourth)
            one_back, two_back, three_back = early, one_back, two_back
        store(lags, lag * LANES, first)
        store(lags, (lag + 1) * LANES, second)
        store(lags, (lag + 2) * LANES, third)
        store(lags, (lag + 3) * LANES, fourth)


@helper
def _levinson(lags: np.ndarray, order: int, weights: np.ndarray) -> Vector:
    """Row j of `weights` becomes the weight of the sample j back. Returns the error left."""
    error = load(lags, 0) + 1.0  # one quantisation step of noise keeps silence finite
    for n in range(1, order + 1):
        residue = load(lags, n * LANES)
        for j in range(1, n):
            residue -= load(weights, j * LANES) * load(lags, (n - j) * LANES)
        reflection = residue / error
        error -= reflection * residue
        store(weights, n * LANES, reflection)
        for j in range(1, n // 2 + 1):
            low, high = load(weights, j * LANES), load(weights, (n - j) * LANES)
            store(weights, j * LANES, low - reflection * high)
            store(weights, (n - j) * LANES, high - reflection * low)
    return error


@kernel
def predict_linearly(
    samples: np.ndarray,
    framing: Framing,
    frames: np.ndarray,
    order: int,
    lags: np.ndarray,
    weights: np.ndarray,
    cepstra: np.ndarray,
    energy: np.ndarray,
) -> None:
    """Fills `cepstra` (blocks, N + 1, LANES), row 0 with the prediction error, and `energy`.

    n c[n] = n a[n] + Σ k c[k] a[n - k] for k from 1 to n - 1. `weights`, a, start as zeros.
    """
    n_blocks, n_rows, _ = cepstra.shape
    for block in range(n_blocks):
        out = block * n_rows * LANES
        store(energy, block * LANES, _window_frames(samples, block, framing, frames))
        _autocorrelate(frames, order, lags)
        store(cepstra, out, narrow(_levinson(lags, order, weights)))
        for n in range(1, n_rows):
            total = load(weights, n * LANES) * n
            for k in range(1, n):
                total = fma(load(lags, k * LANES), load(weights, (n - k) * LANES), total)
            store(lags, n * LANES, total)  # done with, so it keeps n c[n]
            store(cepstra, out + n * LANES, narrow(total * (1 / n)))
