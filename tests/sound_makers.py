"""Voices, tones and calls for the tests of speech detection, at 8 kHz."""

import numpy as np

from segvox.kernels.voices import DIGITS, RATE, Voice, say


def at_level(samples, decibels=-26):
    return (samples * 10 ** (decibels / 20) / np.sqrt(np.mean(np.square(samples)))).astype("f4")


def talk(seed, n_words=8):
    rng = np.random.default_rng(seed)
    voice = Voice.draw(rng, "mf"[seed % 2])
    return at_level(say(rng.choice(list(DIGITS), n_words).tolist(), voice, rng)[0])


def tone(seconds, *hertz):
    time = np.arange(round(seconds * RATE)) / RATE
    return at_level(np.sin(2 * np.pi * np.outer(time, hertz)).sum(axis=1))


def hiss(seconds, decibels=-26, seed=0):
    return at_level(np.random.default_rng(seed).standard_normal(round(seconds * RATE)), decibels)


def pause(seconds):
    return np.zeros(round(seconds * RATE), "f4")


def keypad():
    keys = [(697, 1209), (852, 1477), (941, 1336), (770, 1209), (697, 1477)]
    return np.concatenate([np.r_[tone(0.12, *key), pause(0.1)] for key in keys])


def melody():
    fading = np.exp(-np.linspace(0, 3, 2400))
    pitches = 220 * 2 ** (np.array([0, 4, 7, 12, 9, 5, 2, 7, 4, 0]) / 12)
    return at_level(np.concatenate([tone(0.3, *p * np.arange(1, 6)) * fading for p in pitches]))


SOUNDS = {
    "beep": tone(0.5, 1000),
    "ring": tone(2, 440, 480),
    "hum": tone(3, *range(50, 1000, 50)),
    "keypad": keypad(),
    "melody": melody(),
    "hiss": hiss(3),
}


def call(own, other, *, loss=15, delay=0.1, gain=0):
    """(samples, 2) from what each side says. Each hears the other, and `own` has the `gain`."""
    sides = np.column_stack([own, other])
    echo = np.pad(sides[:, ::-1], ((round(delay * RATE), 0), (0, 0)))[: len(sides)]
    noise = np.column_stack([hiss(len(sides) / RATE, -70, seed) for seed in (1, 2)])
    return ((sides + echo * 10 ** (-loss / 20) + noise) * [10 ** (gain / 20), 1]).astype("f4")


def turns(*parts):
    """What two sides say, from pairs of samples or None. And where each pair starts and ends."""
    lengths = [max(len(each) for each in part if each is not None) + RATE // 2 for part in parts]
    edges = np.cumsum([0, *lengths])
    sides = np.zeros((2, edges[-1]), "f4")
    for part, start in zip(parts, edges, strict=False):
        for side, samples in zip(sides, part, strict=True):
            if samples is not None:
                side[start : start + len(samples)] = samples
    return *sides, np.column_stack([edges[:-1], edges[1:]]) / RATE


def seconds_within(stretches, start, end):
    return float(np.diff(np.clip(stretches, start, end)).sum())
