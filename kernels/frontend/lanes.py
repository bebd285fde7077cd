"""The compiled part of analysis, with one frame in each lane of a vector.

Recursions such as the FFT's and Levinson's then run on LANES frames at once, with no shuffling.
Arrays of vectors are (rows, LANES). There must be at least LANES frames: the last block of them
overlaps the one before. Kernels that fill `energy` (T,) with logarithms tell whether all is finite.
"""

from typing import NamedTuple

import numpy as np

from ..compile.jit import lean_helper, lean_kernel
from ..compile.simd import (
    Vector,
    broadcast,
    fma,
    load,
    load_scalar,
    log,
    maximum,
    narrow,
    no_unrolling,
    reduce_sum,
    select,
    store,
    widen,
)
from ..compile.simd_types import LANES
from ..compile.transposing import transpose

AT_ONCE = 4  # lags or cepstra, whose sums share their loads

Complex = tuple[Vector, Vector]


class Framing(NamedTuple):
    window: np.ndarray
    shift: int
    emphasis: np.float32
    offset_weight: np.float32  # 1 / the window's length to remove each frame's mean, or else 0
    energy_scale: np.float32
    frames: np.ndarray  # scratch for a vector of each sample. Further rows get zeros.


@lean_helper
def _window_frames(samples: np.ndarray, first: int, framing: Framing, energy: np.ndarray) -> Vector:
    """Emphasises and windows the frames from `first` on. Returns their raw samples' energy."""
    window, shift, emphasis, offset_weight, energy_scale, frames = framing
    size, start = len(window), first * shift
    for i in range(0, size - LANES + 1, LANES):
        transpose(samples, start + i, shift, frames, i * LANES, LANES)
    for lane in range(LANES):
        for i in range(size - size % LANES, size):
            frames[np.uint64(i), lane] = load_scalar(samples, start + lane * shift + i)
    offset = broadcast(0)
    for i in range(size):
        offset += load(frames, i * LANES)
    offset *= offset_weight
    previous = load(frames, 0) - offset
    even = odd = broadcast(0)  # two sums take turns, so that neither waits for its last term
    for i in range(size):
        sample = load(frames, i * LANES) - offset
        store(frames, i * LANES, fma(previous, -emphasis, sample) * load_scalar(window, i))
        even, odd, previous = odd, fma(sample, sample, even), sample
    for i in range(size, len(frames)):
        store(frames, i * LANES, broadcast(0))
    squares = (even + odd) * energy_scale
    store(energy, first, log(maximum(squares, 1)))
    return squares


@lean_helper
def _store_frames(block: np.ndarray, first: int, out: np.ndarray) -> None:
    """Turns vectors into the rows of `out` from `first` on. It needs LANES spare rows."""
    width = out.shape[1]
    # The last columns go first, since their excess spills into the next row.
    for k in range((width - 1) // LANES * LANES, -1, -LANES):
        transpose(block, k * LANES, LANES, out, first * width + k, width)


@lean_helper
def _point(points: np.ndarray, j: int) -> Complex:
    return load(points, 2 * j * LANES), load(points, (2 * j + 1) * LANES)


@lean_helper
def _set_point(points: np.ndarray, j: int, point: Complex) -> None:
    store(points, 2 * j * LANES, point[0])
    store(points, (2 * j + 1) * LANES, point[1])


@lean_helper
def _root(roots: np.ndarray, k: int) -> tuple[float, float]:
    return load_scalar(roots, 2 * k), load_scalar(roots, 2 * k + 1)


@lean_helper
def _butterfly(low: Complex, high: Complex, root: tuple[float, float]) -> tuple[Complex, Complex]:
    cosine, sine = root
    real, imag = fma(high[0], cosine, high[1] * -sine), fma(high[1], cosine, high[0] * sine)
    return (low[0] + real, low[1] + imag), (low[0] - real, low[1] - imag)


@lean_helper
def _fourier_transform(points: np.ndarray, roots: np.ndarray, places: np.ndarray) -> None:
    """Two steps of radix 2 in each pass, in place. Rows 2j and 2j + 1 are point j's two parts."""
    size, n_groups = len(places), 1
    while size >= 4:
        reach = size // 4
        for group in range(n_groups):
            outer = _root(roots, load_scalar(places, group))
            lower = _root(roots, load_scalar(places, 2 * group))
            upper = _root(roots, load_scalar(places, 2 * group + 1))
            for j in range(group * size, group * size + reach):
                a, c = _butterfly(_point(points, j), _point(points, j + 2 * reach), outer)
                b, d = _butterfly(_point(points, j + reach), _point(points, j + 3 * reach), outer)
                (a, b), (c, d) = _butterfly(a, b, lower), _butterfly(c, d, upper)
                _set_point(points, j, a)
                _set_point(points, j + reach, b)
                _set_point(points, j + 2 * reach, c)
                _set_point(points, j + 3 * reach, d)
        size, n_groups = reach, 4 * n_groups
    if size == 2:
        for group in range(n_groups):
            root = _root(roots, load_scalar(places, group))
            a, b = _butterfly(_point(points, 2 * group), _point(points, 2 * group + 1), root)
            _set_point(points, 2 * group, a)
            _set_point(points, 2 * group + 1, b)


@lean_helper
def _power(points: np.ndarray, places: np.ndarray, roots: np.ndarray, k: int) -> Vector:
    """Bin k > 0 of K real samples, from the complex transform of their K/2 pairs."""
    here = _point(points, load_scalar(places, k))
    mirror = _point(points, load_scalar(places, len(places) - k))
    # The transforms of the even and of the odd samples, each doubled.
    even_real, even_imag = here[0] + mirror[0], here[1] - mirror[1]
    odd_real, odd_imag = here[1] + mirror[1], mirror[0] - here[0]
    cosine, sine = _root(roots, k)
    real = fma(odd_real, cosine, fma(odd_imag, -sine, even_real))
    imag = fma(odd_imag, cosine, fma(odd_real, sine, even_imag))
    return fma(real, real, imag * imag) * 0.25


@lean_kernel
def filter_spectra(
    samples: np.ndarray,
    framing: Framing,
    roots: np.ndarray,
    places: np.ndarray,
    triangles: np.ndarray,
    extents: np.ndarray,
    magnitude: bool,
    spectrum: np.ndarray,
    outputs: np.ndarray,
    energy: np.ndarray,
) -> bool:
    """Fills `outputs` (filters, T) and `energy`.

    `roots[k]` is exp(-2πik/K), and `places[k]` is where point k of a transform comes out.
    `triangles` (filters, K/2) are zero outside their `extents`.
    """
    no_unrolling()
    n_frames, flaws = len(energy), broadcast(0)
    lowest, highest = extents[0, 0], extents[-1, 1]
    for block in range(0, n_frames, LANES):
        first = min(block, n_frames - LANES)
        flaws += _window_frames(samples, first, framing, energy) * 0
        _fourier_transform(framing.frames, roots, places)
        for k in range(lowest, highest):
            store(spectrum, k * LANES, _power(framing.frames, places, roots, k))
        if magnitude:
            for i in range(np.uint64(lowest * LANES), np.uint64(highest * LANES)):
                spectrum[i] = np.sqrt(spectrum[i])
        for j in range(len(triangles)):
            total = broadcast(0)
            for k in range(extents[j, 0], extents[j, 1]):
                total = fma(load(spectrum, k * LANES), triangles[j, np.uint64(k)], total)
            store(outputs, j * n_frames + first, total)
            flaws += total * 0
    return reduce_sum(flaws) == 0


@lean_kernel
def cosine_transform(
    outputs: np.ndarray, basis: np.ndarray, logs: np.ndarray, block: np.ndarray, cepstra: np.ndarray
) -> None:
    """Fills `cepstra` (T + LANES, N + 1) from the logarithms of `outputs` (filters, T).

    `basis` is (filters, N + 1), with more columns up to a multiple of AT_ONCE.
    """
    no_unrolling()
    (n_filters, n_frames), pitch = outputs.shape, basis.shape[1]
    for start in range(0, n_frames, LANES):
        first = min(start, n_frames - LANES)
        for j in range(n_filters):
            store(logs, j * LANES, log(maximum(load(outputs, j * n_frames + first), 1)))
        for n in range(0, pitch, AT_ONCE):
            sum0 = sum1 = sum2 = sum3 = broadcast(0)
            for j in range(n_filters):
                values, at = load(logs, j * LANES), j * pitch + n
                sum0 = fma(values, load_scalar(basis, at), sum0)
                sum1 = fma(values, load_scalar(basis, at + 1), sum1)
                sum2 = fma(values, load_scalar(basis, at + 2), sum2)
                sum3 = fma(values, load_scalar(basis, at + 3), sum3)
            for i, total in enumerate((sum0, sum1, sum2, sum3)):
                store(block, (n + i) * LANES, total)
        _store_frames(block, first, cepstra)


@lean_helper
def _autocorrelate(frames: np.ndarray, order: int, lags: np.ndarray) -> None:
    """Lags 0 to `order` and up to three more, of float64 frames."""
    for lag in range(0, order + 1, AT_ONCE):
        first = second = third = fourth = one_back = two_back = three_back = widen(broadcast(0))
        for i in range(len(frames) - lag):
            early, late = load(frames, i * LANES), load(frames, (i + lag) * LANES)
            first, second = fma(late, early, first), fma(late, one_back, second)
            third, fourth = fma(late, two_back, third), fma(late, three_back, fourth)
            one_back, two_back, three_back = early, one_back, two_back
        for i, total in enumerate((first, second, third, fourth)):
            store(lags, (lag + i) * LANES, total)


@lean_helper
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


@lean_kernel
def predict_linearly(
    samples: np.ndarray,
    framing: Framing,
    order: int,
    lifter: np.ndarray,
    widened: np.ndarray,
    lags: np.ndarray,
    weights: np.ndarray,
    block: np.ndarray,
    cepstra: np.ndarray,
    energy: np.ndarray,
) -> bool:
    """Fills `cepstra` (T + LANES, N + 1), whose c0 is the log of the gain, and `energy`.

    n c[n] = n a[n] + Σ k c[k] a[n - k] for k from 1 to n - 1. `weights`, a, are zero past `order`.
    """
    no_unrolling()
    n_frames, flaws = len(energy), broadcast(0)
    for start in range(0, n_frames, LANES):
        first = min(start, n_frames - LANES)
        flaws += _window_frames(samples, first, framing, energy) * 0
        for at in range(0, widened.size, LANES):
            store(widened, at, widen(load(framing.frames, at)))
        _autocorrelate(widened, order, lags)
        error = narrow(_levinson(lags, order, weights))
        flaws += select(error > 0, error * 0, np.nan)
        store(block, 0, log(error) * 0.5)
        for n in range(1, len(lifter)):
            total = load(weights, n * LANES) * n
            for k in range(1, n):
                total = fma(load(lags, k * LANES), load(weights, (n - k) * LANES), total)
            store(lags, n * LANES, total)  # done with, so it keeps n c[n]
            cepstrum = narrow(total * (lifter[n] / n))
            store(block, n * LANES, cepstrum)
            flaws += cepstrum * 0
        _store_frames(block, first, cepstra)
    return reduce_sum(flaws) == 0
