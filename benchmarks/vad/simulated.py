"""Sounds that are not speech, drawn at random: tones, machines, knocks, water, wind and tunes."""

import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile
from numpy.random import Generator
from scipy import signal

RATE, SECONDS = 8000, 5
SAMPLES = RATE * SECONDS
TIME = np.arange(SAMPLES) / RATE
CALL_TONES = [(350, 440), (440, 480), (480, 620), (400, 450), (425,), (400,), (1100,), (2100,)]
SCALES = [(0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 10), (0, 3, 5, 6, 7, 10), (0, 2, 4, 7, 9)]
DRUMS = 9  # the MIDI channel


def between(rng: Generator, low: float, high: float) -> float:
    """A number that is uniform on a logarithmic scale."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def wander(rng: Generator, per_second: float) -> np.ndarray:
    """A smooth random curve with a deviation of about 1."""
    knots = np.arange(0, SECONDS + 2 / per_second, 1 / per_second)
    return np.interp(TIME, knots, rng.standard_normal(len(knots)))


def coloured(rng: Generator, n_samples: int = SAMPLES) -> np.ndarray:
    """Noise with a random tilt and random resonances."""
    axis = np.log1p(np.fft.rfftfreq(n_samples, 1 / RATE) / 200)
    heights = rng.normal(0, rng.uniform(0, 12), rng.integers(3, 30))
    decibels = np.interp(axis, np.linspace(0, axis[-1], len(heights)), heights)
    gains = 10 ** ((decibels + rng.uniform(-12, 4) * axis) / 20)
    samples = np.fft.irfft(np.fft.rfft(rng.standard_normal(n_samples)) * gains, n_samples)
    return samples / samples.std()


def harmonic(rng: Generator, hertz: np.ndarray) -> np.ndarray:
    """A sine, or a wave with odd or all harmonics, that follows a track of frequencies."""
    phase = (2 * np.pi * np.cumsum(hertz) / RATE % (2 * np.pi)).astype(np.float32)
    numbers = np.arange(1, rng.choice([2, 2, 4, 12, 40]), rng.integers(1, 3))
    weights = numbers ** -rng.uniform(0, 2) * rng.lognormal(0, rng.uniform(0, 1), len(numbers))
    partials = zip(numbers.tolist(), weights.tolist(), strict=True)
    return sum(weight * np.sin(n * phase) * (n * hertz < RATE / 2) for n, weight in partials)


def events(rng: Generator, make: Callable[[], np.ndarray], gap: float) -> np.ndarray:
    """One sound after another, in time or at random, with gaps of about so many seconds."""
    total, now, is_regular = np.zeros(SAMPLES), 0, rng.random() < 0.4
    while now < SAMPLES:
        event = make()[: SAMPLES - now]
        total[now : now + len(event)] += event * (1 if is_regular else rng.lognormal(0, 0.7))
        now += 40 + int(RATE * (gap if is_regular else rng.exponential(gap)))
    return total


def sines(seconds: float, *hertz: float) -> np.ndarray:
    return np.sin(2 * np.pi * np.outer(TIME[: int(seconds * RATE)], hertz)).sum(axis=1)


def call_tones(rng: Generator) -> np.ndarray:
    hertz = CALL_TONES[rng.integers(len(CALL_TONES))]
    if rng.random() < 0.7:
        hertz = [between(rng, 150, 3600) for _ in range(rng.integers(1, 5))]
    length = between(rng, 0.06, 3)
    tone = sines(length, *hertz)
    tone *= 1 + rng.choice([0, 0, 1]) * sines(length, rng.uniform(10, 50))
    return events(rng, lambda: tone, length * rng.uniform(1.1, 3))


def keypad(rng: Generator) -> np.ndarray:
    rows, columns, length = [697, 770, 852, 941], [1209, 1336, 1477, 1633], between(rng, 0.04, 0.3)
    press = lambda: sines(length, rng.choice(rows), rng.choice(columns))  # noqa: E731
    return events(rng, press, length * rng.uniform(1.3, 3))


def ringtone(rng: Generator) -> np.ndarray:
    step = int(RATE * between(rng, 0.03, 0.4))
    notes = rng.integers(0, 15, rng.integers(2, 20))
    hertz = np.resize(between(rng, 100, 1500) * 2 ** (notes.repeat(step) / 12), SAMPLES)
    return harmonic(rng, hertz) * np.exp(-rng.uniform(0, 5) * (np.arange(SAMPLES) % step) / step)


def siren(rng: Generator) -> np.ndarray:
    sweep = signal.sawtooth(2 * np.pi * between(rng, 0.2, 12) * TIME, rng.choice([0, 0.5, 1]))
    return harmonic(rng, between(rng, 300, 2200) * 2 ** (sweep * rng.uniform(0.05, 0.8)))


def modem(rng: Generator) -> np.ndarray:
    symbols = rng.integers(0, 4, SAMPLES).repeat(int(between(rng, 3, 200)))[:SAMPLES]
    hertz = between(rng, 900, 2200) + symbols * rng.choice([0, 70, 200])
    return np.sin(2 * np.pi * np.cumsum(hertz) / RATE + symbols * rng.choice([0, np.pi / 2]))


def motor(rng: Generator) -> np.ndarray:
    drift = rng.choice([0, 0.01, 0.15]) * wander(rng, between(rng, 0.2, 1.5))
    hum = harmonic(rng, between(rng, 25, 500) * np.exp(drift))
    return (hum / hum.std() + between(rng, 0.01, 2) * coloured(rng)) * np.exp(0.2 * wander(rng, 3))


def steady_noise(rng: Generator) -> np.ndarray:
    return coloured(rng) if rng.random() < 0.8 else rng.standard_normal(SAMPLES)


def gusts(rng: Generator) -> np.ndarray:
    """Wind, rustling, scraping and traffic: noises whose levels move apart."""
    speed, depth = between(rng, 0.5, 40), rng.uniform(0.3, 1.8)
    return sum(
        coloured(rng) * np.exp(depth * wander(rng, speed)) for _ in range(rng.integers(1, 4))
    )


def knocks(rng: Generator) -> np.ndarray:
    """Doors, steps, keys, crockery and bells: a few objects, struck again and again."""

    def struck() -> np.ndarray:
        decay, lowest = between(rng, 0.004, 0.5), between(rng, 60, 2500)
        time = TIME[: int(RATE * min(6 * decay, 2))]
        modes = rng.uniform(lowest, 3950, rng.integers(1, 12))
        fading = np.exp(-np.outer(time, rng.lognormal(0, 0.5, len(modes))) / decay)
        ringing = (np.sin(2 * np.pi * np.outer(time, modes)) * fading) @ rng.random(len(modes))
        thud = coloured(rng, len(time)) * np.exp(-time / (decay * rng.uniform(0.1, 1)))
        return ringing * rng.choice([0, 1, 1]) + between(rng, 0.05, 3) * thud

    objects = [struck() for _ in range(rng.integers(1, 7))]
    return events(rng, lambda: objects[rng.integers(len(objects))], between(rng, 0.04, 1))


def crackle(rng: Generator) -> np.ndarray:
    clicks = rng.standard_normal(SAMPLES) ** 3 * (rng.random(SAMPLES) < between(rng, 3e-4, 0.05))
    response = coloured(rng, 256) * np.exp(-np.arange(256) / between(rng, 2, 60))
    return signal.oaconvolve(clicks, response, "same") * np.exp(rng.random() * wander(rng, 5))


def water(rng: Generator) -> np.ndarray:
    lowest = between(rng, 200, 1500)

    def bubble() -> np.ndarray:
        hertz = between(rng, lowest, 3500)
        time = TIME[: int(RATE * rng.uniform(20, 80) / hertz)]
        rising = np.sin(2 * np.pi * hertz * time * (1 + 0.2 * rng.random() * time / time[-1]))
        return rising * np.exp(-5 * time / time[-1])

    drops = events(rng, bubble, between(rng, 0.002, 0.3))
    return drops / drops.std() + between(rng, 0.02, 2) * coloured(rng)


def chirps(rng: Generator) -> np.ndarray:
    """Birds, hinges and brakes, above the pitch of any voice."""
    hertz = between(rng, 800, 3000) * np.exp(
        rng.uniform(0.02, 0.3) * wander(rng, between(rng, 2, 40))
    )
    return harmonic(rng, hertz) * np.maximum(wander(rng, between(rng, 2, 20)), 0)


SOUNDS = [
    call_tones, call_tones, keypad, ringtone, siren, modem, motor, steady_noise, gusts, gusts,
    knocks, knocks, knocks, crackle, water, chirps,
]  # fmt: skip


def tunes(rng: Generator, soundfont: Path, count: int) -> list[np.ndarray]:
    """Random pieces for one to five of General MIDI's instruments, as FluidSynth plays them."""
    import mido

    messages = [each for n in range(count) for each in _tune(rng, n * SECONDS)]
    track, now = mido.MidiTrack(), 0
    for seconds, kind, fields in sorted(messages, key=lambda message: message[0]):
        tick = round(960 * seconds)  # at MIDI's default tempo
        track.append(mido.Message(kind, time=tick - now, **fields))
        now = tick
    with tempfile.TemporaryDirectory() as folder:
        score, played = Path(folder, "tunes.mid"), Path(folder, "tunes.wav")
        mido.MidiFile(tracks=[track]).save(score)
        command = ["fluidsynth", "-niq", "-C0", "-r", f"{2 * RATE}", "-F", played, soundfont, score]
        subprocess.run(command, check=True, capture_output=True)
        samples = signal.resample_poly(soundfile.read(played, dtype="float32")[0][:, 0], 1, 2)
    return np.split(samples[: count * SAMPLES], count)


def _tune(rng: Generator, start: float) -> list[tuple[float, str, dict[str, int]]]:
    scale, key, beat = SCALES[rng.integers(len(SCALES))], rng.integers(12), between(rng, 0.1, 0.5)
    channels = [*range(rng.choice([1, 1, 2, 3, 4])), *([DRUMS] if rng.random() < 0.4 else [])]
    messages: list[tuple[float, str, dict[str, int]]] = []
    for channel in channels:

        def send(time: float, kind: str, channel: int = channel, **fields: int) -> None:
            messages.append((start + time, kind, {"channel": channel, **fields}))

        send(0, "program_change", program=0 if channel == DRUMS else int(rng.integers(128)))
        send(0, "control_change", control=1, value=int(rng.choice([0, 0, 60, 127])))  # vibrato
        if rng.random() < 0.2:
            for time in np.arange(0, SECONDS, 0.02):
                send(time, "pitchwheel", pitch=int(5000 * np.sin(time * 9) * np.sin(time * 2.3)))
        degree, chord = rng.integers(2 * len(scale), 6 * len(scale)), rng.choice([1, 1, 3])
        time, held = 0.0, rng.uniform(0.4, 1)
        while time < SECONDS - beat:
            length = min(beat * rng.choice([1, 1, 2, 4]), SECONDS - time)
            degree = np.clip(degree + rng.integers(-2, 3), len(scale), 6 * len(scale))
            for octave, step in (divmod(degree + 2 * n, len(scale)) for n in range(chord)):
                note = 12 + key + 12 * octave + scale[step]
                note = int(rng.integers(35, 82) if channel == DRUMS else note)
                send(time, "note_on", note=note, velocity=int(rng.integers(60, 120)))
                send(time + held * length * 0.99, "note_off", note=note)
            time += length
    return messages
