"""Random rooms, microphones, noises and codecs, for making other recordings of the same speech.

The ranges are wide on purpose: they stand for channels in general, not for one corpus's.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.random import Generator

TONE_SECONDS = 0.032  # the length of the tone filter
ECHO_SECONDS = 0.4  # the longest echo
NOISE_BLOCK = 2048  # samples

Codec = Callable[[np.ndarray, int, Generator], np.ndarray]
Decibels = TypeVar("Decibels", float, np.ndarray)


@dataclass(frozen=True)
class Augmentation:
    """What a channel may do. Each channel draws whether it does, and how much."""

    tone: bool = True
    echo: bool = True
    noise: bool = True
    codec: bool = True
    speed: bool = False  # moves pitch and formants, so the copy is no longer quite the same voice
    strength: float = 1.0  # scales the tone's decibels and the amplitudes of echo and noise


@dataclass(frozen=True)
class Channel:
    """One way of being recorded, which several utterances can share."""

    rate: int
    speed: float
    response: np.ndarray | None  # to an impulse, of room and tone together
    noise_spectrum: np.ndarray | None  # amplitudes, for speech of unit power
    noise_swell: float  # the deviation of the noise's log amplitude over time
    codec: Codec | None

    def record(self, samples: np.ndarray, rng: Generator) -> np.ndarray:
        """Returns float32 samples at about the same level, within ±1. Only speed shifts them."""
        samples = np.array(samples, np.float32)
        if not samples.any():
            return samples
        power = power_of(samples)
        if self.speed != 1:
            samples = change_speed(samples, self.speed)
        if self.response is not None:
            samples = convolve(samples, self.response, delay=_tone_taps(self.rate) // 2)
            samples *= math.sqrt(power / power_of(samples))
        if self.noise_spectrum is not None:
            noise = coloured_noise(len(samples), self.noise_spectrum * math.sqrt(power), rng)
            samples += noise * swell(len(samples), self.rate, self.noise_swell, rng)
        if self.codec is not None:
            samples = self.codec(samples, self.rate, rng)
        return samples / max(1.0, _peak(samples))


def augment(
    samples: np.ndarray, rate: int, rng: Generator, augmentation: Augmentation | None = None
) -> np.ndarray:
    """Returns a copy of `samples` as heard through a channel drawn from `rng`."""
    return draw_channel(rate, rng, augmentation or Augmentation()).record(samples, rng)


def draw_channel(rate: int, rng: Generator, augmentation: Augmentation) -> Channel:
    strength, taps = augmentation.strength, _tone_taps(rate)
    hertz = np.fft.rfftfreq(NOISE_BLOCK, 1 / rate)
    gains = amplitudes(strength * _tone(hertz, rng)) if augmentation.tone else np.ones_like(hertz)
    response = None
    if augmentation.tone or augmentation.echo:
        response = np.roll(np.fft.irfft(gains), taps // 2)[:taps] * np.hanning(taps + 1)[:-1]
        if augmentation.echo and rng.random() < 0.6:
            room = _room(rate, rng, strength)
            response = convolve(np.pad(room, (0, taps)), response, delay=0)
    spectrum = None
    if augmentation.noise and rng.random() < 0.9:
        # Noise from the room passes the microphone and the line; the line's own noise does not.
        spectrum = amplitudes(_noise_colour(hertz, rng)) * (gains if rng.random() < 0.6 else 1)
        spectrum *= strength * amplitudes(-rng.uniform(5, 35)) / math.sqrt(power_of(spectrum))
    deviation = rng.uniform(0, 0.7)
    if rng.random() >= 0.4:
        deviation = 0.0
    coded = augmentation.codec and rng.random() < 0.6
    codec = CODECS[rng.integers(len(CODECS))] if coded else None
    speed = rng.uniform(0.9, 1.1) if augmentation.speed else 1.0
    return Channel(rate, speed, response, spectrum, deviation, codec)


def _tone(hertz: np.ndarray, rng: Generator) -> np.ndarray:
    """Draws a frequency response in decibels: a spectral tilt, ripples, and often band edges."""
    decibels = rng.normal(0, 2) * np.log2((hertz + 100) / 1000) + ripples(hertz, rng)
    if rng.random() < 0.7:
        decibels += _roll_off(rng.uniform(50, 450) / (hertz + 1), rng.integers(1, 7))
    if rng.random() < 0.7:
        edge = min(hertz[-1], 4000 if rng.random() < 0.5 else math.inf) * rng.uniform(0.7, 1)
        decibels += _roll_off(hertz / edge, rng.integers(2, 17))
    return decibels


def _roll_off(beyond_edge: np.ndarray, order: int | np.integer) -> np.ndarray:
    return -10 * np.log10(1 + beyond_edge ** (2.0 * order))  # Butterworth's


def ripples(hertz: np.ndarray, rng: Generator) -> np.ndarray:
    """Draws decibels that vary smoothly along an axis between the linear and the logarithmic."""
    axis = np.log1p(hertz / rng.uniform(300, 3000))
    heights = rng.normal(0, rng.uniform(2, 6), rng.integers(5, 16))
    return np.interp(axis, np.linspace(0, axis[-1], len(heights)), heights)


def _noise_colour(hertz: np.ndarray, rng: Generator) -> np.ndarray:
    """Draws a noise's spectrum in decibels, from white to brown."""
    return -rng.uniform(0, 6) * np.log2(1 + hertz / rng.uniform(100, 600)) + ripples(hertz, rng)


def _room(rate: int, rng: Generator, strength: float) -> np.ndarray:
    """Draws an impulse response: the direct sound, a few early reflections and a decaying tail."""
    reverberation_time = rng.uniform(0.1, 0.8)
    time = np.arange(int(rate * min(ECHO_SECONDS, reverberation_time))) / rate
    response = rng.standard_normal(len(time)) * amplitudes(-60 * time / reverberation_time)
    response[rng.integers(1, rate // 40, 4)] *= 8
    response *= strength * amplitudes(-rng.uniform(0, 20)) / np.linalg.norm(response)
    response[0] = 1
    return response


def convolve(samples: np.ndarray, response: np.ndarray, delay: int) -> np.ndarray:
    """Convolves by overlap and add. The result is as long as `samples`, and `delay` earlier."""
    size = 2 << len(response).bit_length()
    hop = size - len(response)
    rows = np.zeros((len(samples) // hop + 2, size), np.float32)
    whole, rest = divmod(len(samples), hop)
    rows[:whole, :hop] = samples[: whole * hop].reshape(whole, hop)
    rows[whole, :rest] = samples[whole * hop :]
    # The default norm would have NumPy do the forward transform in double precision.
    spectra = np.fft.rfft(rows[:-1], norm="ortho")
    spectra *= np.fft.rfft(response, size).astype(np.complex64)
    rows[:-1] = np.fft.irfft(spectra, norm="ortho")
    rows[1:, : size - hop] += rows[:-1, hop:]
    return rows[:, :hop].ravel()[delay : delay + len(samples)]


def change_speed(samples: np.ndarray, speed: float) -> np.ndarray:
    """Resamples the whole by Fourier transforms of quick sizes, to the nearest 1% of speed."""
    unit = 1 << (len(samples) // 100).bit_length()
    old, new = 100 * unit, round(100 / speed) * unit
    resampled = np.fft.irfft(np.fft.rfft(samples, old, norm="forward"), new, norm="forward")
    return resampled[: math.ceil(len(samples) * new / old)].astype(np.float32)


def coloured_noise(n_samples: int, spectrum: np.ndarray, rng: Generator) -> np.ndarray:
    """Draws noise with the power of `spectrum`. The transform makes uniform draws Gaussian."""
    parts = rng.random((n_samples // NOISE_BLOCK + 1, 2 * len(spectrum)), np.float32) - 0.5
    spectra = parts.view(np.complex64) * (math.sqrt(6) * spectrum).astype(np.float32)
    return np.fft.irfft(spectra, norm="ortho").ravel()[:n_samples]


def swell(n_samples: int, rate: int, deviation: float, rng: Generator) -> np.ndarray | float:
    """Draws a gain that rises and falls a few times a second."""
    if not deviation:
        return 1.0
    step = rate // 4
    gains = np.exp(rng.normal(-(deviation**2), deviation, (n_samples // step + 2, 1)))
    gains, ramp = gains.astype(np.float32), np.arange(step, dtype=np.float32) / step
    return (gains[:-1] + np.diff(gains, axis=0) * ramp).ravel()[:n_samples]


def _compand(samples: np.ndarray, rate: int, rng: Generator) -> np.ndarray:
    """Quantises by mu-law, to between 5 and 8 bits."""
    unit, step = _peak(samples) / 255, math.log(256) / (2 ** int(rng.integers(4, 8)) - 1)
    levels = np.rint(np.log(1 + abs(samples) / unit) / step)
    return np.copysign((np.exp(levels * step) - 1) * unit, samples)


def _code_coarsely(samples: np.ndarray, rate: int, rng: Generator) -> np.ndarray:
    """Adds noise that follows the signal 12 to 30 dB below it, as low-rate waveform coders do."""
    depth = math.sqrt(12) * amplitudes(-rng.uniform(12, 30))
    return samples * (1 + depth * (rng.random(len(samples), np.float32) - 0.5))


def _overload(samples: np.ndarray, rate: int, rng: Generator) -> np.ndarray:
    limit = math.sqrt(power_of(samples)) * rng.uniform(2, 8)
    return limit * np.tanh(samples / limit)


def _lose_packets(samples: np.ndarray, rate: int, rng: Generator) -> np.ndarray:
    """Up to 8% of 20 ms packets are replaced by a fainter copy of the one before."""
    samples, size = samples.copy(), rate // 50
    packets = samples[: len(samples) // size * size].reshape(-1, size)
    lost = np.flatnonzero(rng.random(len(packets))[1:] < rng.uniform(0.01, 0.08)) + 1
    packets[lost] = packets[lost - 1] / 2
    return samples


CODECS: list[Codec] = [_compand, _code_coarsely, _overload, _lose_packets]


def _tone_taps(rate: int) -> int:
    return min(2 * round(rate * TONE_SECONDS / 2), NOISE_BLOCK)


def amplitudes(decibels: Decibels) -> Decibels:
    return 10 ** (decibels / 20)


def power_of(samples: np.ndarray) -> float:
    return float(np.square(samples).mean()) + 1e-30


def _peak(samples: np.ndarray) -> float:
    return float(max(samples.max(), -samples.min())) + 1e-30
