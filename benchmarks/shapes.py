"""Jobs of shapes that nothing was tuned for, cut from the audio of any corpus."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
import soxr

from segvox.stages.audio import read_chunks
from segvox.stages.corpus import read_corpus, write_table

RATE = 8000
SOURCE_SECONDS = 1800


@dataclass(frozen=True)
class Layout:
    """How many files of how many seconds each role has. Voices are mixed: it is for timing."""

    background: tuple[int, float] = (120, 15)
    enrol: tuple[int, float] = (40, 30)
    test: tuple[int, float] = (600, 5)
    models_a_test: int = 10
    rate: int = RATE


@dataclass(frozen=True)
class Shape:
    layout: Layout
    settings: Sequence[str] = ()


SHAPES = {
    "the usual, for comparison": Shape(Layout()),
    "20,000 one-second files": Shape(Layout((5000, 1), (200, 1), (14_800, 1))),
    "hour-long files": Shape(Layout((2, 3600), (2, 3600), (2, 3600), 2)),
    "16 kHz": Shape(Layout(rate=16_000)),
    "44.1 kHz": Shape(Layout(rate=44_100)),
    "13 dimensions": Shape(Layout(), ["mfcc.cepstra=12", "mfcc.deltas=no"]),
    "72 dimensions": Shape(Layout(), ["mfcc.cepstra=23", "mfcc.accelerations=yes"]),
    "37 states": Shape(Layout(), ["seed.states=37"]),
    "2,048 states": Shape(Layout(), ["seed.states=2048"]),
    "durations to 30": Shape(Layout(), ["ubm.max_duration=30"]),
    "2,000 models by 20,000 tests": Shape(
        Layout(enrol=(2000, 4), test=(20_000, 1), models_a_test=2000)
    ),
}


def write_layout(layout: Layout, source: Path, folder: Path) -> Path:
    (folder / "audio").mkdir(parents=True)
    speech, rng, rows = _speech(source, layout.rate), np.random.default_rng(0), []
    for role in ("background", "enrol", "test"):
        count, seconds = getattr(layout, role)
        for number in range(count):
            name, first = f"{role}{number}", rng.integers(len(speech))
            samples = speech.take(first + np.arange(int(seconds * layout.rate)), mode="wrap")
            soundfile.write(folder / "audio" / f"{name}.wav", samples, layout.rate)
            speaker = {"background": f"b{number % 300}", "enrol": f"s{number}", "test": ""}[role]
            rows.append((name, f"audio/{name}.wav", speaker, role))
    columns = ["utterance", "path", "speaker", "role"]
    write_table(folder / "utterances.tsv", pd.DataFrame(rows, columns=columns))
    write_table(folder / "trials.tsv", _trials(layout))
    return folder


def _speech(source: Path, rate: int) -> np.ndarray:
    def seconds() -> Iterator[np.ndarray]:
        for path in read_corpus(source).utterances.path:
            samples = np.concatenate([*read_chunks(path, rate=RATE)])
            yield from samples[: len(samples) // RATE * RATE].reshape(-1, RATE)

    speech = np.concatenate([*itertools.islice(seconds(), SOURCE_SECONDS)])
    return soxr.resample(speech, RATE, rate)


def _trials(layout: Layout) -> pd.DataFrame:
    n_models, n_tests = layout.enrol[0], layout.test[0]
    tests, ranks = np.divmod(np.arange(n_tests * layout.models_a_test), layout.models_a_test)
    columns = {
        "model": ((tests + ranks) % n_models, [f"s{number}" for number in range(n_models)]),
        "test": (tests, [f"test{number}" for number in range(n_tests)]),
        "label": (np.minimum(ranks, 1), ["target", "nontarget"]),
    }
    return pd.DataFrame({name: pd.Categorical.from_codes(*each) for name, each in columns.items()})
