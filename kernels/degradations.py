"""Strong faults of one kind each, such as a far microphone, a crowd or a noise suppressor.

Each `draw_` function fixes a fault's settings and returns a `Degradation`, which many recordings
can then share. What differs between those recordings, such as the noise itself, is drawn afresh.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from .channels import (
    NOISE_BLOCK,
    Augmentation,
    amplitudes,
    change_speed,
    coloured_noise,
    convolve,
    draw_channel,
    power_of,
    ripples,
    swell,
)

Degradation = Callable[[np.ndarray, Generator], np.ndarray]

TONE_ALONE = Augmentation(echo=False, noise=False, codec=False)
FRAME_SECONDS = 0.032


def draw_tone(rate: int, rng: Generator, severity: float) -> Degradation:
    """A microphone's or a line's frequency response. `severity` runs from 0 to 1 throughout."""
    return draw_channel(rate, rng, TONE_ALONE).record


def draw_band(rate: int, rng: Generator, severity: float) -> Degradation:
    """Steep band edges with nothing beyond them, as a telephone or a resampler leaves."""
    low, high = rng.uniform(0, 400), min(rate / 2, 4000) * (0.97 - 0.35 * severity)
    time = np.arange(-rate // 100, rate // 100 + 1) / rate
    response = 2 * (high * np.sinc(2 * high * time) - low * np.sinc(2 * low * time)) / rate
    response *= np.blackman(len(time))
    return lambda samples, rng: convolve(samples, response, delay=len(time) // 2)


def draw_room(rate: int, rng: Generator, severity: float) -> Degradation:
    """A room in which each recording is made from another place."""
    seconds, direct_db = rng.uniform(0.2, 0.6) + 0.4 * severity, 8 - 16 * severity
    decay = amplitudes(-60 * np.arange(round(rate * seconds * 0.7)) / rate / seconds)
    damping = np.hanning(rng.integers(3, 6))  # walls take the high frequencies first

    def degrade(samples: np.ndarray, rng: Generator) -> np.ndarray:
        response = np.convolve(rng.standard_normal(len(decay)), damping, "same") * decay
        response *= amplitudes(-direct_db) / np.linalg.norm(response)
        response[0] = 1
        return convolve(samples, response, delay=0)

    return degrade


def draw_noise(rate: int, rng: Generator, severity: float) -> Degradation:
    """Noise of one colour, from a rumble to a hiss, which is steady or swells."""
    hertz = np.fft.rfftfreq(NOISE_BLOCK, 1 / rate)
    spectrum = amplitudes(rng.uniform(-7, 2) * np.log2(1 + hertz / 300) + ripples(hertz, rng))
    deviation = rng.choice([0, 0, 0.5])

    def degrade(samples: np.ndarray, rng: Generator) -> np.ndarray:
        noise = coloured_noise(len(samples), spectrum, rng)
        return _mixed(samples, noise * swell(len(samples), rate, deviation, rng), severity)

    return degrade


def draw_babble(rate: int, rng: Generator, severity: float) -> Degradation:
    """A crowd, made of the recording itself: backwards, and at speeds that give other voices."""
    speeds = rng.uniform(0.6, 0.85), rng.uniform(1.2, 1.6)
    n_voices = rng.integers(1, 6)  # at each speed

    def degrade(samples: np.ndarray, rng: Generator) -> np.ndarray:
        crowd = np.zeros_like(samples)
        for speed in speeds:
            voice = change_speed(samples[::-1], speed * rng.uniform(0.9, 1.1))
            for start in rng.integers(len(voice), size=n_voices):
                crowd += np.resize(np.roll(voice, start), len(samples))
        return _mixed(samples, crowd, severity)

    return degrade


def draw_tones(rate: int, rng: Generator, severity: float) -> Degradation:
    """Harmonic sounds behind the speech: a steady hum, or notes that change."""
    note_seconds, pitch = rng.choice([0.25, 0.5, 1e3]), rng.uniform(50, 250)
    strengths = amplitudes(rng.normal(0, 6, 12)) / np.arange(1, 13)
    cycle = np.fft.irfft(np.r_[0, strengths], 1024)

    def degrade(samples: np.ndarray, rng: Generator) -> np.ndarray:
        notes = (np.arange(len(samples)) / (note_seconds * rate)).astype(int)
        semitones = np.r_[0, rng.integers(0, 13, notes[-1])]
        phases = np.cumsum(pitch * 2 ** (semitones / 12)[notes] / rate)
        return _mixed(samples, cycle[(phases * len(cycle)).astype(int) % len(cycle)], severity)

    return degrade


def draw_suppressor(rate: int, rng: Generator, severity: float) -> Degradation:
    """Noise, and then a suppressor that takes it out along with the weak parts of the speech."""
    add_noise, size = draw_noise(rate, rng, severity / 2), 2 * round(rate * FRAME_SECONDS / 2)
    excess, least_gain = rng.uniform(2, 6), amplitudes(-rng.uniform(12, 30))
    window = np.sqrt(np.hanning(size + 1)[:-1]).astype(np.float32)

    def degrade(samples: np.ndarray, rng: Generator) -> np.ndarray:
        padded = np.pad(add_noise(samples, rng), (size // 2, size))
        frames = np.lib.stride_tricks.sliding_window_view(padded, size)[:: size // 2]
        spectra = np.fft.rfft(frames * window)
        powers = np.abs(spectra) ** 2 + 1e-20
        gains = np.maximum(1 - excess * np.quantile(powers, 0.3, axis=0) / powers, least_gain)
        first, second = np.split(np.fft.irfft(spectra * gains) * window, 2, axis=1)
        return (first[1:] + second[:-1]).ravel()[: len(samples)]

    return degrade


def draw_compressor(rate: int, rng: Generator, severity: float) -> Degradation:
    """A gain that evens out the level, as in a studio or a handset, and then overloads."""
    smoothing = np.hanning(round(rate * rng.uniform(0.02, 0.1)))
    exponent, headroom = rng.uniform(0.15, 0.4), 5 - 4 * severity

    def degrade(samples: np.ndarray, rng: Generator) -> np.ndarray:
        levels = convolve(samples**2, smoothing / smoothing.sum(), delay=len(smoothing) // 2)
        evened = samples * (np.abs(levels) / power_of(samples) + 0.003) ** -exponent
        limit = headroom * math.sqrt(power_of(evened))
        return evened.clip(-limit, limit)

    return degrade


def _mixed(samples: np.ndarray, noise: np.ndarray, severity: float) -> np.ndarray:
    """With the noise from 22 dB below the speech, at no severity, to 4 dB below it."""
    gain = amplitudes(18 * severity - 22) * math.sqrt(power_of(samples) / power_of(noise))
    return samples + gain * noise
