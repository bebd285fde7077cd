"""A formant synthesiser that says English digits in made-up voices, for the demo and the tests.

The voices are speech-like, not speech: error rates on them say nothing about real recordings.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from numpy.random import Generator

from .compile.jit import kernel

RATE = 8000
STEP = 40  # samples between changes of the controls

# F1 to F3 of a man's voice (Hz), voicing, friction, the friction's centre (Hz), duration (ms)
PHONES = {
    "pause": (500, 1500, 2500, 0, 0, 2500, 60),
    "iy": (290, 2250, 2950, 0.9, 0, 2500, 150),
    "ih": (400, 1950, 2550, 1, 0, 2500, 100),
    "eh": (550, 1800, 2480, 1, 0, 2500, 110),
    "ah": (630, 1220, 2450, 1, 0, 2500, 100),
    "aa": (730, 1150, 2450, 1, 0, 2500, 140),
    "ao": (540, 850, 2400, 1, 0, 2500, 140),
    "uh": (430, 950, 2300, 0.8, 0, 2500, 90),
    "uw": (310, 950, 2250, 0.9, 0, 2500, 200),
    "w": (300, 640, 2200, 0.6, 0, 2500, 80),
    "r": (380, 1150, 1550, 0.7, 0, 2500, 80),
    "n": (260, 1550, 2600, 0.4, 0, 2500, 85),
    "z": (260, 1500, 2550, 0.3, 0.35, 3500, 85),
    "v": (240, 1100, 2200, 0.3, 0.12, 2200, 65),
    "s": (350, 1500, 2600, 0, 0.6, 3550, 110),
    "f": (340, 1100, 2150, 0, 0.2, 1900, 100),
    "th": (330, 1400, 2550, 0, 0.2, 2900, 95),
    "closure": (300, 1750, 2550, 0, 0, 2500, 50),
    "t": (380, 1700, 2650, 0, 0.6, 3150, 50),
    "k": (320, 1950, 2400, 0, 0.6, 1850, 35),
}
DIGITS = {
    "zero": "z ih r ao uh",
    "one": "w ah ah n",
    "two": "closure t uw",
    "three": "th r iy",
    "four": "f ao r",
    "five": "f aa ih v",
    "six": "s ih closure k s",
    "seven": "s eh v ah n",
    "eight": "eh iy closure t",
    "nine": "n aa ih n",
}
_ROWS = {phone: row for row, phone in enumerate(PHONES)}
_TABLE = np.array(list(PHONES.values()), float)
_FOURTH_FORMANT = 3250.0
_HIGHEST_FORMANT = 3800.0
_BANDWIDTHS = np.array([80.0, 110.0, 160.0, 250.0])


@dataclass(frozen=True)
class Voice:
    pitch: float  # Hz
    formants: np.ndarray  # (phones, 4), Hz
    bandwidths: np.ndarray  # (4,), Hz
    softness: float  # the pole that tilts the glottal pulses' spectrum
    breath: float
    tempo: float

    @classmethod
    def draw(cls, rng: Generator, sex: Literal["m", "f"]) -> Self:
        pitch, scale = (115.0, 1.0) if sex == "m" else (200.0, 1.13)
        formants = np.column_stack([_TABLE[:, :3], np.full(len(_TABLE), _FOURTH_FORMANT)])
        return cls(pitch, scale * formants, _BANDWIDTHS, 0.85, 0.03, 1.0).vary(rng, 1.0)

    def vary(self, rng: Generator, amount: float) -> Self:
        """Returns another person if `amount` is 1, or the same on another day if it is less."""

        def factors(deviation: float, *shape: int) -> np.ndarray:
            return np.exp(rng.normal(0, deviation * amount, shape))

        tract, accent = factors(0.035) * factors(0.03, 4), factors(0.04, len(_TABLE), 4)
        return replace(
            self,
            pitch=float(self.pitch * factors(0.13)),
            formants=self.formants * tract * accent,
            bandwidths=self.bandwidths * factors(0.25, 4),
            softness=float(self.softness ** factors(0.4)),
            breath=float(self.breath * factors(0.5)),
            tempo=float(self.tempo * factors(0.1)),
        )


def say(words: Sequence[str], voice: Voice, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Returns float32 samples at RATE, and each word's start and end (words, 2) in seconds."""
    if unknown := sorted(set(words) - set(DIGITS)):
        raise ValueError(f"cannot say {unknown}: the words are {', '.join(DIGITS)}")
    phones = " pause ".join(["", *(DIGITS[word] for word in words), ""]).split()
    rows = np.array([_ROWS[phone] for phone in phones])
    pauses = np.flatnonzero(rows == _ROWS["pause"])
    milliseconds = _TABLE[rows, 6] / voice.tempo * rng.lognormal(0, 0.15, len(rows))
    milliseconds[pauses] *= rng.uniform(0.3, 2, len(pauses))
    milliseconds[[0, -1]] += 120
    steps = np.ceil(milliseconds * RATE / STEP / 1000).astype(int)
    ends = np.cumsum(steps) * STEP / RATE

    formants = voice.formants[rows] * rng.lognormal(0, 0.025, (len(rows), 4))
    sources = _TABLE[rows, 3:5] * rng.lognormal(0, 0.15, (len(rows), 1))
    pitch = voice.pitch * np.linspace(1.1, 0.9, len(rows)) * rng.lognormal(0, 0.05, len(rows))
    targets = np.column_stack(
        [formants.clip(max=_HIGHEST_FORMANT), _TABLE[rows, 5], pitch, sources]
    )
    controls = np.repeat(targets, steps, axis=0)
    controls = np.column_stack([_glide(controls[:, :6], 13), _glide(controls[:, 6:], 3)])

    samples = rng.random(len(controls) * STEP, np.float32) - 0.5
    _synthesise(controls, np.append(voice.bandwidths, 900.0), voice.softness, voice.breath, samples)
    samples *= 0.5 / max(abs(samples).max(), 1e-9)
    before = pauses[:-1].copy()
    before[rows[before + 1] == _ROWS["closure"]] += 1  # a stop's closure is silent too
    return samples, np.column_stack([ends[before], ends[pauses[1:] - 1]])


def _glide(controls: np.ndarray, span: int) -> np.ndarray:
    """Returns a centred moving average over an odd number of steps."""
    padded = controls.take(np.arange(-(span // 2) - 1, len(controls) + span // 2), 0, mode="clip")
    sums = padded.cumsum(axis=0)
    return (sums[span:] - sums[:-span]) / span


@kernel
def _synthesise(
    controls: np.ndarray,
    bandwidths: np.ndarray,
    softness: float,
    breath: float,
    samples: np.ndarray,
) -> None:
    """Turns `samples` from white noise into speech.

    Pulses and breath pass four resonators in a row, and friction a fifth beside them. A row of
    `controls` has their five frequencies, the pitch, and the strengths of voicing and of friction.
    """
    filters = np.empty((5, 5))  # of each resonator: gain, two weights, its last two outputs
    for k in range(5):
        filters[k, 3] = filters[k, 4] = 0.0
    phase = pulse = carried = 0.0
    for step in range(len(controls)):
        for k in range(5):
            radius = math.exp(-math.pi * bandwidths[k] / RATE)
            angle = 2 * math.pi * controls[step, k] / RATE
            filters[k, 1] = 2 * radius * math.cos(angle)
            filters[k, 2] = -radius * radius
            # The upper formants are not scaled to pass 0 Hz whole, or they would drown the lower.
            filters[k, 0] = 1 - filters[k, 1] - filters[k, 2] if k < 2 else math.sin(angle)
        advance, voicing, friction = controls[step, 5] / RATE, controls[step, 6], controls[step, 7]
        for i in range(step * STEP, (step + 1) * STEP):
            phase += advance
            impulse, carried = carried - advance, 0.0
            if phase >= 1:  # a pulse falls between two samples, which share it
                phase -= 1
                carried = 1 - phase / advance
                impulse += 1 - carried
            pulse = softness * pulse + impulse
            value = voicing * (pulse + 3 * breath * samples[i])
            for k in range(5):
                source = value if k < 4 else 0.05 * friction * samples[i]
                out = filters[k, 0] * source + filters[k, 2] * filters[k, 4]
                out += filters[k, 1] * filters[k, 3]
                filters[k, 3], filters[k, 4] = out, filters[k, 3]
                value = out if k < 4 else value + out
            samples[i] = value
