"""What an audio file holds, and a hash of its content."""

import hashlib
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ...cluster.errors import UnusableError
from ...cluster.keys import key_of
from ...cluster.retrying import patiently
from ..audio import AudioInfo, probe
from ..audio.containers import headerless_coding
from ..formats.files import ReadScope, is_place, opened
from ..formats.ready_made import read_frames
from ..formats.remote import Version


class Recording(NamedTuple):
    """The hash of a file's content, and what its header says."""

    digest: str
    info: AudioInfo | None  # None if unreadable, which the stage that wants its samples reports
    guessed_seconds: float = 0.0  # in a dry run, for a file that was not opened

    @property
    def seconds(self) -> float:
        return self.info.seconds if self.info else self.guessed_seconds


def describe(path: str, version: Version | None = None) -> Recording:
    """Hashes and measures a file. For one at a URL, a known `version` saves a request."""
    with ReadScope(version):
        return patiently(_describe, path)


def _describe(path: str) -> Recording:
    if is_place(path):
        return _describe_place(path)
    with opened(path) as file:
        content = hashlib.file_digest(file, "sha256").hexdigest()  # pyright: ignore[reportArgumentType]
        if coding := headerless_coding(file, path):  # which the suffix alone tells
            content = key_of(content, coding)
        with suppress(UnusableError):
            return Recording(content, probe(path, file))
    with suppress(UnusableError):
        return Recording(content, _info_of_frames(*read_frames(path)))
    return Recording(content, None)


def _describe_place(place: str) -> Recording:
    """Hashes one entry of an archive by itself, so that mending it redoes no others."""
    try:
        frames, step = read_frames(place)
    except UnusableError as error:
        return Recording(key_of(place, str(error)), None)
    return Recording(key_of(frames), _info_of_frames(frames, step) if len(frames) > 1 else None)


def _info_of_frames(frames: np.ndarray, step: float) -> AudioInfo:
    """Ready-made features stand for one channel of their duration, counted in milliseconds."""
    return AudioInfo(1000, 1, round(1000 * step * len(frames)))
