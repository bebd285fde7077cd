"""Jobs of any shape, cut from the audio of a corpus. Voices are mixed, so they are for timing."""

import io
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import soundfile
import soxr

from segvox.stages.audio import read_chunks
from segvox.stages.corpus import read_corpus, write_table

RATE = 8000
SOURCE_SECONDS = 1800
ROLES = ("background", "enrol", "test")
BACKGROUND_SPEAKERS = 300
FEWEST_FILES = 12  # of a role that is scaled down
VOXCELEB_SPEAKERS, FILES_A_SPEAKER, VOXCELEB_SECONDS = 1250, 116, 8
VOXCELEB_BACKGROUND = (600, 15)


class Recording(NamedTuple):
    utterance: str
    speaker: str
    role: str
    seconds: float


@dataclass(frozen=True)
class Layout:
    """How many files of how many seconds each role has."""

    background: tuple[int, float] = (120, 15)
    enrol: tuple[int, float] = (40, 30)
    test: tuple[int, float] = (600, 5)
    models_a_test: int = 10
    rate: int = RATE

    @property
    def name(self) -> str:
        sizes = ("{}x{}s".format(*getattr(self, role)) for role in ROLES)
        return f"{'-'.join(sizes)}-{self.models_a_test}-{self.rate}"

    def scaled(self, scale: float) -> Self:
        """Scales the number of files, or their length where there are few."""
        sizes = {role: _scaled(*getattr(self, role), scale) for role in ROLES}
        return replace(self, **sizes, models_a_test=min(self.models_a_test, sizes["enrol"][0]))


def _scaled(count: int, seconds: float, scale: float) -> tuple[int, float]:
    if count < FEWEST_FILES:
        return count, max(round(seconds * scale), 1)
    return max(round(count * scale), FEWEST_FILES), seconds


def write_layout(layout: Layout, source: Path, folder: Path) -> Path:
    (n_models, enrol_seconds), (n_tests, test_seconds) = layout.enrol, layout.test
    models, tests = [f"s{n}" for n in range(n_models)], [f"test{n}" for n in range(n_tests)]
    recordings = _background(*layout.background)
    recordings += [Recording(f"enrol-{model}", model, "enrol", enrol_seconds) for model in models]
    recordings += [Recording(test, "", "test", test_seconds) for test in tests]
    _write_recordings(recordings, source, folder, layout.rate, "PCM_16")
    test, rank = np.divmod(np.arange(n_tests * layout.models_a_test), layout.models_a_test)
    _write_trials(folder, ((test + rank) % n_models, models), (test, tests), rank == 0)
    return folder


def write_voxceleb_size(share: float, scale: float, source: Path, folder: Path) -> Path:
    """Writes a share of a list like VoxCeleb1-E, whose every file is both a model and a test.

    A file is the model of two trials within its speaker and of two outside. Only the scale
    changes the background.
    """
    n_files = max(round(VOXCELEB_SPEAKERS * share * scale), 3) * FILES_A_SPEAKER
    names, files = [f"clip{n}" for n in range(n_files)], np.arange(n_files)
    recordings = _background(*_scaled(*VOXCELEB_BACKGROUND, scale))
    for number, name in enumerate(names):
        speaker = f"s{number // FILES_A_SPEAKER}"
        recordings.append(Recording(name, speaker, "test", VOXCELEB_SECONDS))
    _write_recordings(recordings, source, folder, RATE, "ULAW")
    rng, first = np.random.default_rng(0), files - files % FILES_A_SPEAKER
    within = 1, rng.integers(2, FILES_A_SPEAKER, n_files)  # the step of 1 makes each file a test
    bounds = itertools.pairwise((FILES_A_SPEAKER, n_files // 2, n_files - FILES_A_SPEAKER))
    tests = [first + (files + step) % FILES_A_SPEAKER for step in within]
    tests += [(files + rng.integers(low, high, n_files)) % n_files for low, high in bounds]
    is_target = np.tile([True, True, False, False], n_files)
    _write_trials(folder, (files.repeat(4), names), (np.stack(tests, 1).ravel(), names), is_target)
    return folder


def _background(count: int, seconds: float) -> list[Recording]:
    return [
        Recording(f"background{n}", f"b{n % BACKGROUND_SPEAKERS}", "background", seconds)
        for n in range(count)
    ]


def _write_recordings(
    recordings: Sequence[Recording], source: Path, folder: Path, rate: int, coding: str
) -> None:
    """Each file is a slice of the same encoded speech. No two begin at the same sample."""
    (folder / "audio").mkdir(parents=True)
    speech, table = soxr.resample(_speech(source), RATE, rate), pd.DataFrame(recordings)
    looped = np.resize(speech, len(speech) + int(table.seconds.max() * rate))
    encoded = memoryview(_encoded(looped.clip(-1, 1), rate, coding, "RAW"))
    width = len(encoded) // len(looped)
    firsts = np.random.default_rng(0).choice(len(speech), len(table), replace=False)
    table["path"] = "audio/" + table.utterance + ".wav"
    for path, seconds, first in zip(table.path, table.seconds, firsts, strict=True):
        n_samples = int(seconds * rate)
        data = encoded[first * width : (first + n_samples) * width]
        (folder / path).write_bytes(_wav_header(n_samples, rate, coding) + data)
    write_table(folder / "utterances.tsv", table)


def _encoded(samples: np.ndarray, rate: int, coding: str, container: str) -> bytes:
    soundfile.write(file := io.BytesIO(), samples, rate, coding, format=container)
    return file.getvalue()


@cache
def _wav_header(n_samples: int, rate: int, coding: str) -> bytes:
    wav = _encoded(np.zeros(n_samples, np.int16), rate, coding, "WAV")
    return wav[: wav.index(b"data") + 8]


@cache
def _speech(source: Path) -> np.ndarray:
    def seconds() -> Iterator[np.ndarray]:
        for path in read_corpus(source).utterances.path:
            samples = np.concatenate([*read_chunks(path, rate=RATE)])
            yield from samples[: len(samples) // RATE * RATE].reshape(-1, RATE)

    return np.concatenate([*itertools.islice(seconds(), SOURCE_SECONDS)])


Coded = tuple[np.ndarray, Sequence[str]]  # a number for each trial, and the names that they mean


def _write_trials(folder: Path, models: Coded, tests: Coded, is_target: np.ndarray) -> None:
    labels = is_target.astype(np.int8), ["nontarget", "target"]
    columns = {"model": models, "test": tests, "label": labels}
    trials = {name: pd.Categorical.from_codes(*coded) for name, coded in columns.items()}
    write_table(folder / "trials.tsv", pd.DataFrame(trials))
