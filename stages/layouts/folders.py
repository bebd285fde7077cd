"""Plain folders: speaker/.../recording, at any depth."""

import os.path
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...cluster.errors import InputError, UnusableError, some_of, without_path
from ...kernels.frontend.analysis import Analysis
from ...kernels.frontend.cepstra import analyse
from ...kernels.frontend.speech import find_speech
from ...kernels.vad.detection import RATE, detect_speech
from ...kernels.vad.masks import frames_within
from ..audio import probe, read_channels
from ..audio.recording import CHANNEL_NAMES
from ..corpus.sides import voice_track
from ..formats.text import composed
from ..frontend.detector import shipped_network
from ..frontend.frames import FEWEST_FRAMES
from .files import is_audio, one_of_each, walk
from .source import Options, Row, Source

FEATURE_SUFFIXES = (".htk", ".mfc", ".mfcc", ".fea", ".plp")
SHORTEST_SECONDS = 0.25
OPENING_SECONDS, PLAIN_FRAMES = 2, 50  # so much speech at the start spares the rest an analysis
ANALYSIS = Analysis()


class Screening(NamedTuple):
    fault: str = ""  # why the file is of no use
    channel: str = ""
    needs_side: bool = False


def read(folder: Path, role: str, options: Options) -> Source:
    files = walk(folder)
    features = [file for file in files if file.suffix.lower() in FEATURE_SUFFIXES]
    ready_made = options.features or (bool(features) and not any(map(is_audio, files)))
    if ready_made:
        files, sides, left_out = features, {}, []
    else:
        files, sides, left_out = _usable(files, options.channel)
    by_speaker = defaultdict(list)
    anonymous = role == "test" and all(file.parent == folder for file in files)
    for file in files:
        speaker, *below = file.relative_to(folder).parts
        if below or anonymous:
            by_speaker[speaker if below else ""].append(file)
        else:
            left_out.append((str(file), "not in a speaker's folder"))
    rows = [
        Row(_name(file, folder), str(file), composed(speaker), session, channel=sides.get(file, ""))
        for speaker, own in by_speaker.items()
        for file, session in zip(own, _sessions(own, folder / speaker, role), strict=True)
    ]
    if not rows:
        why = f" ({left_out[0][0]}: {left_out[0][1]})" if left_out else ""
        raise InputError(
            f"{folder} has no usable recordings in speakers' folders{why}. "
            "Give the folder that holds one folder for each speaker."
        )
    session_is = "each folder below a speaker's, and each file that is in none"
    return Source(_with_distinct_ids(rows), session_is, left_out=left_out, features=ready_made)


def _with_distinct_ids(rows: list[Row]) -> list[Row]:
    """Numbers the ids of files whose names differ only in their Unicode form."""
    seen, distinct = Counter[str](), []
    for row in rows:
        seen[name := composed(row.utterance)] += 1
        distinct.append(row._replace(utterance=f"{name} ({seen[name]})") if seen[name] > 1 else row)
    return distinct


def _name(file: Path, folder: Path) -> str:
    known = is_audio(file) or file.suffix.lower() in FEATURE_SUFFIXES
    return (file.with_suffix("") if known else file).relative_to(folder).as_posix()


def _sessions(files: list[Path], home: Path, role: str) -> list[str]:
    """Names each file's session by the first level of folders at which a speaker's files part."""
    shared = Path(os.path.commonpath([file.parent for file in files]))
    if shared != home and all(file.parent == shared for file in files):
        return [shared.relative_to(home).as_posix()] * len(files)
    # A file on its own shares nothing with its namesake in the source of another role.
    return [
        _name(file, home) + (f" ({role})" if role else "")
        if file.parent == shared
        else (shared / file.relative_to(shared).parts[0]).relative_to(home).as_posix()
        for file in files
    ]


def _usable(
    files: list[Path], channel: str
) -> tuple[list[Path], dict[Path, str], list[tuple[str, str]]]:
    """Returns the files to use, their cells for `channel`, and those left out.

    Plain folders hold all sorts, and a file is best left out before it is in any trial.
    """
    with ThreadPoolExecutor(4) as pool:
        found = dict(zip(files, pool.map(lambda file: _screen(file, channel), files), strict=True))
    usable, copies = one_of_each([file for file in files if not found[file].fault])
    if stereo := [file for file in usable if found[file].needs_side]:
        raise InputError(
            f"these have several channels and no side is given: {some_of(stereo, 3)}. "
            "Say which one holds the speaker with --channel A, B or a number from 1."
        )
    faults = [(str(file), screening.fault) for file, screening in found.items() if screening.fault]
    return usable, {file: found[file].channel for file in usable}, faults + copies


def _screen(file: Path, channel: str) -> Screening:
    """Finds a file's channel, or why it is of no use.

    It is decoded only up to its first speech, unless its channel has to be found.
    """
    if not file.is_file():
        return Screening("a broken link, or not a file")
    try:
        info = probe(str(file))
        if info.seconds < SHORTEST_SECONDS:
            return Screening(f"shorter than {SHORTEST_SECONDS} s")
        if info.channels == 1:
            channel = ""
        elif not channel:
            if (track := voice_track(str(file))) is None:
                return Screening(needs_side=True)
            channel = str(track + 1)
        side = CHANNEL_NAMES.get(channel.lower(), 0)
        if not any(_has_speech(each, side) for each in read_channels(str(file), rate=RATE)):
            return Screening("silent, or next to no speech")
    except UnusableError as error:
        reason = without_path(error, file)
        return Screening(f"unreadable: {reason}" if is_audio(file) else f"not audio: {reason}")
    return Screening(channel=channel)


def _has_speech(samples: np.ndarray, side: int) -> bool:
    """Tells whether a run with the default features would find enough speech."""
    if _speech_frames(samples[: OPENING_SECONDS * RATE], side) >= PLAIN_FRAMES:
        return True
    return _speech_frames(samples, side) >= FEWEST_FRAMES


def _speech_frames(samples: np.ndarray, side: int) -> int:
    stretches = detect_speech([samples], shipped_network(), side, samples.shape[1])
    _, energy = analyse([samples[:, side]], ANALYSIS)
    marked = frames_within(stretches, len(energy), ANALYSIS.shift / 1000, ANALYSIS.window / 1000)
    return len(find_speech(energy, "detector", marked))
