"""Gather the speech detector's training material, as filter-bank outputs in one file.

usage: collect.py OUT.npz CORPUS...

Speech is the background of each corpus, as it is and through simulated channels and codecs. Its
labels come from a model, Silero VAD, and from the energy of the unaltered recording. Other sounds
are simulated, or come from the Debian packages below, which are unpacked beside OUT.
Needs apt-get, FFmpeg, FluidSynth, and from PyPI mido, onnxruntime and silero-vad.
"""

import argparse
import io
import os
import re
import subprocess
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import simulated
import soundfile
import soxr
from numpy.random import Generator
from scipy import ndimage

from segvox.kernels.channels import Augmentation, augment
from segvox.kernels.frontend.cepstra import filter_outputs
from segvox.kernels.vad.features import ANALYSIS
from segvox.stages.audio import read_chunks
from segvox.stages.corpus import read_corpus
from segvox.stages.corpus.synthetic import write_corpus

RATE = ANALYSIS.rate
MUSIC = [
    "asterisk-moh-opsound-wav", "drascula-music", "hyperrogue-music", "lomiri-sounds",
    "singularity-music",
]  # fmt: skip
EFFECTS = [
    "bucklespring-data", "lincity-ng-data", "minetest-data", "sonic-pi-samples",
    "tuxpaint-stamps-default",
]  # fmt: skip
SOUNDFONT = "timgm6mb-soundfont"
# Spoken names and letters, and the tune that is kept for testing.
LEFT_OUT = re.compile(r"_desc|symbols/|macroform-cold_day")
LONGEST_PASSAGE = 100  # seconds of one file
CODECS = [
    {"format": "WAV", "subtype": "GSM610"},
    {"format": "WAV", "subtype": "G721_32"},
    {"format": "WAV", "subtype": "ULAW"},
    {"format": "MP3", "compression_level": 0.9, "bitrate_mode": "CONSTANT"},
]


def powers_of(samples: np.ndarray) -> np.ndarray:
    return filter_outputs([samples[:, None]], ANALYSIS)[0]


def silero(recordings: list[np.ndarray]) -> list[np.ndarray]:
    """Silero's probability of speech in every 32 ms of each recording."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    package = find_spec("silero_vad")  # importing it would need PyTorch's audio library
    assert package and package.origin
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model = Path(package.origin).parent / "data/silero_vad.onnx"
    session, found = onnxruntime.InferenceSession(model, options), {}
    order = np.argsort([*map(len, recordings)])
    for batch in np.array_split(order, len(order) // 32 + 1):
        n_steps = len(recordings[batch[-1]]) // 256 + 1
        audio = np.zeros((len(batch), 32 + 256 * n_steps), np.float32)
        for row, at in zip(audio, batch, strict=True):
            row[32 : 32 + len(recordings[at])] = recordings[at]
        state, steps = np.zeros((2, len(batch), 128), np.float32), []
        for step in range(n_steps):
            given = {"input": audio[:, 256 * step : 256 * step + 288], "state": state}
            probability, state = session.run(None, {**given, "sr": np.array(RATE)})
            steps.append(probability[:, 0])
        rows = zip(batch, np.transpose(steps), strict=True)
        found |= {at: row[: len(recordings[at]) // 256 + 1] for at, row in rows}
    return [found[at] for at in range(len(recordings))]


def labels_of(samples: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Speech is what is loud near where Silero hears it, with the gaps of under 0.2 s between."""
    energy = np.log(powers_of(samples).sum(axis=0) + 1)
    heard = probabilities[(np.arange(len(energy)) * 160 + 128) // 256] > 0.5
    floor, peak = np.percentile(energy, [5, 95])
    loud = energy > max(peak - 8, floor + 0.25 * (peak - floor))
    speech = np.pad(loud & ndimage.binary_dilation(heard, iterations=5), 10)
    return ndimage.binary_closing(speech, np.ones(10))[10:-10]


def coded(samples: np.ndarray, rng: Generator) -> np.ndarray:
    codec = CODECS[rng.choice(len(CODECS), p=[0.5, 0.15, 0.25, 0.1])]
    level = rng.uniform(0.05, 0.9) / (abs(samples).max() + 1e-9)
    soundfile.write(file := io.BytesIO(), samples * level, RATE, **codec)
    return soundfile.read(io.BytesIO(file.getvalue()), dtype="float32")[0][: len(samples)]


def altered(samples: np.ndarray, rng: Generator, widest_speed: float) -> np.ndarray:
    """At another speed, and often in a room or through a codec."""
    speed = widest_speed ** rng.uniform(-1, 1)
    samples = soxr.resample(samples.astype(np.float32), RATE * speed, RATE, "LQ")
    channel = Augmentation(noise=False, echo=rng.random() < 0.7, strength=rng.choice([1, 1, 2.5]))
    samples = augment(samples, RATE, rng, channel)
    return coded(samples, rng) if rng.random() < 0.2 else samples


def backgrounds(corpora: list[str] | list[Path]) -> list[np.ndarray]:
    tables = [read_corpus(corpus).utterances for corpus in corpora]
    paths = [path for table in tables for path in table.path[table.role == "background"]]
    recordings = [np.concatenate([*read_chunks(path, rate=RATE)]) for path in paths]
    return [each * (0.5 / abs(each).max()) for each in recordings]


def synthetic_speech(folder: Path, rng: Generator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Voices like the demo's, whose recordings hold nothing but speech and hiss."""
    corpus = write_corpus(folder, background=120, targets=2, sessions=2, utterances=1, seed=99)
    recordings = backgrounds([corpus])
    return speech(recordings, [np.ones(len(each)) for each in recordings], rng)


def speech(
    recordings: list[np.ndarray], heard: list[np.ndarray], rng: Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for samples, probabilities in zip(recordings, heard, strict=True):
        if (labels := labels_of(samples, probabilities)).mean() < 0.15:
            continue  # Silero has probably missed it
        for version in (samples, altered(samples, rng, 1.15), altered(samples, rng, 1.35)):
            powers = powers_of(version)
            own = labels[np.arange(powers.shape[1]) * len(labels) // powers.shape[1]]
            yield powers / powers.sum(axis=0)[own].mean(), own


def unpacked(package: str, folder: Path) -> Path:
    if not (folder / package).exists():
        subprocess.run(["apt-get", "download", package], cwd=folder, check=True)
        (archive,) = folder.glob(f"{package}_*.deb")
        subprocess.run(["dpkg", "-x", archive, folder / package], check=True)
    return folder / package


def recorded(packages: list[str], folder: Path) -> list[np.ndarray]:
    """The packages' sounds, without the short ones in which Silero hears somebody speak."""
    files = sorted(file for each in packages for file in unpacked(each, folder).rglob("*"))
    found = []
    for file in files:
        is_audio = file.suffix in (".ogg", ".wav", ".flac") and file.is_file()
        if is_audio and not LEFT_OUT.search(str(file)):
            with soundfile.SoundFile(file) as sound:
                samples = sound.read(LONGEST_PASSAGE * sound.samplerate, "float32", True)
                found.append(soxr.resample(samples[:, 0], sound.samplerate, RATE))
    found = [np.pad(each, (0, 400)) for each in found if each.any()]
    spoken = [len(each) < 400 and (each > 0.8).sum() > 5 for each in silero(found)]
    return [each for each, is_spoken in zip(found, spoken, strict=True) if not is_spoken]


def joined(name: str, clips: list[np.ndarray]) -> dict[str, np.ndarray]:
    """Clips end to end, each with its louder frames at an energy of 1, and where each starts."""
    clips = [each for each in clips if each.any()]
    levels = [np.sqrt(np.mean(np.square(each.sum(axis=0), dtype=float))) for each in clips]
    scaled = [(each / level).astype(np.float32) for each, level in zip(clips, levels, strict=True)]
    starts = np.cumsum([0, *(each.shape[1] for each in clips)])
    print(f"{name}: {len(clips):,} clips, {starts[-1] / 180_000:.1f} hours", flush=True)
    return {name: np.concatenate(scaled, axis=1), f"{name} starts": starts}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("corpora", nargs="+")
    args = parser.parse_args()
    rng, folder = np.random.default_rng(0), args.out.parent
    soundfont = next(unpacked(SOUNDFONT, folder).rglob("*.sf2"))
    sounds = {
        "tunes": simulated.tunes(rng, soundfont, 900),
        "simulated": [make(rng) for make in simulated.SOUNDS for _ in range(110)],
        "music": recorded(MUSIC, folder),
        "effects": recorded(EFFECTS, folder),
    }
    arrays = {}
    for name, clips in sounds.items():
        clips = [each / abs(each).max() for each in clips if each.any()]
        copies = [altered(each, rng, 1.6) for each in clips * (3 if name == "effects" else 1)]
        arrays |= joined(name, [*map(powers_of, clips + copies)])
    real = backgrounds(args.corpora)
    spoken = *speech(real, silero(real), rng), *synthetic_speech(folder / "voices", rng)
    powers, labels = zip(*spoken, strict=True)
    arrays |= {"speech": np.concatenate(powers, axis=1), "labels": np.concatenate(labels)}
    print(f"speech: {len(arrays['labels']) / 180_000:.1f} hours")
    np.savez(args.out, **arrays)


if __name__ == "__main__":
    main()
