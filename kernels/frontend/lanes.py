"""The compiled part of analysis. Every loop does the same to LANES frames, side by side.

Recursions such as the FFT's and Levinson's then vectorise with no shuffling, on any CPU.
`samples` must hold every frame of the last block: the caller pads it.
"""

import numpy as np

from ..jit import helper, kernel

LANES = 32


@helper
def _window_frames(
    samples: np.ndarray,
    window: np.ndarray,
    emphasis: np.float32,
    slots: np.ndarray,
    phases: np.ndarray,
    frames: np.ndarray,
    energy: np.ndarray,
) -> None:
    """Puts sample i of each frame, emphasised and windowed, in row `slots[i]` of `frames`."""
    # Frames overlap, so the signal is transposed once, by shifts, and not once for each frame.
    shift = len(phases)
    for phase in range(shift):
        for step in range(phases.shape[1]):
            phases[phase, step] = samples[np.uint64(step * shift + phase)]
    for lane in range(LANES):
        energy[lane] = 0
    phase = step = last_phase = last_step = 0
    for i in range(len(window)):
        slot, weight = slots[i], window[i]
        for lane in range(LANES):
            sample = phases[phase, np.uint64(step + lane)]
            previous = phases[last_phase, np.uint64(last_step + lane)]
            energy[lane] += sample * sample
            frames[slot, lane] = (sample - emphasis * previous) * weight
        last_phase, last_step = phase, step
        phase += 1
        if phase == shift:
            phase, step = 0, step + 1
    for i in range(len(window), len(slots)):
        slot = slots[i]
        for lane in range(LANES):
            frames[slot, lane] = 0


@helper
def _fourier_transform(points: np.ndarray, roots: np.ndarray) -> None:
    """Radix 2, in place, from bit-reversed order. Rows 2j and 2j + 1 are point j's two parts."""
    size = len(roots)
    reach, stride = 1, size
    while reach < size:
        for offset in range(reach):
            cosine, sine = roots[offset * stride, 0], roots[offset * stride, 1]
            for group in range(stride >> 1):
                low = np.uint64(2 * (2 * reach * group + offset))
                high, one = low + np.uint64(2 * reach), np.uint64(1)
                for lane in range(LANES):
                    real = cosine * points[high, lane] - sine * points[high + one, lane]
                    imag = cosine * points[high + one, lane] + sine * points[high, lane]
                    low_real, low_imag = points[low, lane], points[low + one, lane]
                    points[low, lane], points[low + one, lane] = low_real + real, low_imag + imag
                    points[high, lane], points[high + one, lane] = low_real - real, low_imag - imag
        reach, stride = 2 * reach, stride >> 1


@kernel
def filter_spectra(
    samples: np.ndarray,
    shift: int,
    window: np.ndarray,
    emphasis: np.float32,
    slots: np.ndarray,
    roots: np.ndarray,
    first_bin: int,
    triangles: np.ndarray,
    shares: np.ndarray,
    magnitude: bool,
    outputs: np.ndarray,
    energy: np.ndarray,
) -> None:
    """Fills `outputs` (blocks, filters + 2, LANES), which starts as zeros, and `energy`.

    Bin `first_bin + b` gives `shares[b]` of itself to row `triangles[b] + 1` and the rest to the
    row below. The K real samples go through a complex transform of K/2 points, with
    `roots[k] = exp(-2πik/K)`.
    """
    phases = np.empty((shift, LANES + len(window) // shift), np.float32)
    points = np.empty((len(slots), LANES), np.float32)
    power = np.empty(LANES, np.float32)
    for block in range(len(outputs)):
        signal = samples[block * LANES * shift :]
        _window_frames(signal, window, emphasis, slots, phases, points, energy[block])
        _fourier_transform(points, roots)
        for b in range(len(shares)):
            k = first_bin + b
            row, mirror = 2 * k, len(slots) - 2 * k
            cosine, sine = roots[k, 0], roots[k, 1]
            for lane in range(LANES):
                # The transforms of the even and of the odd samples, each doubled.
                even_real = points[row, lane] + points[mirror, lane]
                even_imag = points[row + 1, lane] - points[mirror + 1, lane]
                odd_real = points[row + 1, lane] + points[mirror + 1, lane]
                odd_imag = points[mirror, lane] - points[row, lane]
                real = even_real + cosine * odd_real - sine * odd_imag
                imag = even_imag + cosine * odd_imag + sine * odd_real
                square = (real * real + imag * imag) * np.float32(0.25)
                power[lane] = np.sqrt(square) if magnitude else square
            below, share = triangles[b], shares[b]
            for lane in range(LANES):
                outputs[block, below, lane] += (np.float32(1) - share) * power[lane]
            for lane in range(LANES):
                outputs[block, below + 1, lane] += share * power[lane]


@helper
def _autocorrelate(frames: np.ndarray, length: int, lags: np.ndarray) -> None:
    """`frames` has zeros after its `length` rows, so that four products can be added at once."""
    for lag in range(len(lags)):
        for lane in range(LANES):
            lags[lag, lane] = 0
        for quarter in range((length - lag + 3) >> 2):
            i = 4 * quarter
            j = i + lag
            for lane in range(LANES):
                first = (
                    frames[i, lane] * frames[j, lane] + frames[i + 1, lane] * frames[j + 1, lane]
                )
                first += frames[i + 2, lane] * frames[j + 2, lane]
                lags[lag, lane] += first + frames[i + 3, lane] * frames[j + 3, lane]


@helper
def _levinson(
    lags: np.ndarray, weights: np.ndarray, scratch: np.ndarray, error: np.ndarray
) -> None:
    """Row j of `weights` becomes the weight of the sample j back; row 0 is scratch."""
    for lane in range(LANES):
        error[lane] = lags[0, lane] + 1  # one quantisation step of noise keeps silence finite
    for order in range(1, len(lags)):
        for lane in range(LANES):
            weights[0, lane] = lags[order, lane]
        for j in range(1, order):
            for lane in range(LANES):
                scratch[j, lane] = weights[order - j, lane]
                weights[0, lane] -= scratch[j, lane] * lags[j, lane]
        for lane in range(LANES):
            reflection = weights[0, lane] / error[lane]
            weights[order, lane] = reflection
            error[lane] *= 1 - reflection * reflection
        for j in range(1, order):
            for lane in range(LANES):
                weights[j, lane] -= weights[order, lane] * scratch[j, lane]


@kernel
def predict_linearly(
    samples: np.ndarray,
    shift: int,
    window: np.ndarray,
    emphasis: np.float32,
    slots: np.ndarray,
    order: int,
    cepstra: np.ndarray,
    energy: np.ndarray,
) -> None:
    """Fills `cepstra` (blocks, N + 1, LANES), row 0 with the prediction error, and `energy`.

    c[n] = a[n] + Σ (k/n) c[k] a[n - k] for k from 1 to n - 1, where a is 0 beyond the order.
    """
    phases = np.empty((shift, LANES + len(window) // shift), np.float32)
    frames = np.empty((len(slots), LANES), np.float64)
    lags = np.empty((order + 1, LANES), np.float64)
    weights = np.empty((order + 1, LANES), np.float64)
    scratch = np.empty((order + 1, LANES), np.float64)
    for block in range(len(cepstra)):
        signal, out = samples[block * LANES * shift :], cepstra[block]
        _window_frames(signal, window, emphasis, slots, phases, frames, energy[block])
        _autocorrelate(frames, len(window), lags)
        _levinson(lags, weights, scratch, out[0])
        for n in range(1, len(out)):
            for lane in range(LANES):
                out[n, lane] = weights[n, lane] if n <= order else 0.0
            for k in range(n - order if n > order else 1, n):
                for lane in range(LANES):
                    out[n, lane] += k / n * out[k, lane] * weights[n - k, lane]
