"""The speech that a caller gives, as paths or arrays, with its channels, spans and texts."""

import hashlib
import math
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from os import PathLike, fspath
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, Self, TypedDict

import numpy as np

from ...cluster.errors import InputError, counted
from ...cluster.urls import redact
from ...kernels.frontend.voice_tracks import VOICE_RATE, only_voice
from ...stages.audio import AudioInfo, probe, read_channels
from ...stages.audio.reading import array_chunks
from ...stages.audio.recording import (
    OVERSHOOT_SECONDS,
    channel_number,
    check_layout,
    checked_floats,
)
from ...stages.data.dataset import locate
from ...stages.data.recordings import Recording, describe
from ...stages.data.utterances import Channels, Utterance
from ...stages.formats.files import FormatError

_CHANNEL_CURE = "Give --channel as A, B or a number from 1."

Source = str | PathLike[str] | bytes | np.ndarray
Audio = Source | Sequence[Source]
Span = tuple[float | None, float | None]


class AudioOptions(TypedDict, total=False):
    """The keywords that say how audio is read.

    Recordings, channels, spans and texts are each given once for all utterances, or once for each.
    """

    rate: int | None  # Hz, of arrays: (samples,) or (samples, channels), floats within ±1 or int16
    channel: int | str | Sequence[int | str] | None  # "A", "B" or a number from 1
    spans: Sequence[Span] | None  # (start, end) in seconds
    text: str | Sequence[str] | None  # what is said


class _Opened(NamedTuple):
    name: str  # its path, or else what messages and records call it
    digest: str
    info: AudioInfo
    samples: np.ndarray | None = None  # (samples, channels), unless they are in a file


@dataclass(frozen=True)
class AudioRecord:
    """One utterance, as an answer records it."""

    source: str
    sha256: str  # of the file, or of an array's rate, type, shape and bytes
    channel: int  # from 1
    start: float | None
    end: float | None
    text: str
    speech_seconds: float

    @classmethod
    def of(cls, utterance: Utterance, digest: str = "", speech_seconds: float = 0.0) -> Self:
        place = utterance.channel + 1, utterance.start, utterance.end
        return cls(redact(utterance.path), digest, *place, utterance.text, round(speech_seconds, 3))

    def overlaps(self, other: "AudioRecord") -> bool:
        starts, ends = (self.start or 0, other.start or 0), (self.end, other.end)
        is_same = (self.sha256, self.channel) == (other.sha256, other.channel)
        return is_same and max(starts) < min(end or math.inf for end in ends)


def located(audio: Audio, options: AudioOptions, prefix: str) -> list[tuple[Utterance, str]]:
    """Each utterance, named by the prefix and its number, with the hash of its recording."""
    if unknown := options.keys() - AudioOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword arguments: {', '.join(sorted(unknown))}")
    if not (sources := listed(audio)):
        raise InputError("no audio was given.")
    spans = options.get("spans") or [(None, None)]
    given = [sources, listed(options.get("channel")), spans, listed(options.get("text"))]
    count = max(map(len, given))
    for what, values in zip(("recordings", "channels", "spans", "texts"), given, strict=True):
        if len(values) not in (1, count):
            raise InputError(
                f"there are {len(values)} {what} for {count} utterances. Give one for all of "
                "them, or one for each."
            )
    given[0] = [_opened(each, options.get("rate")) for each in sources]
    rows = zip(*([*each] * (count // len(each)) for each in given), strict=True)
    return [(_utterance(f"{prefix}{at}", *row), row[0].digest) for at, row in enumerate(rows)]


def refuse_repeats(records: Sequence[AudioRecord]) -> None:
    for one, other in combinations(records, 2):
        if one.overlaps(other):
            raise InputError(
                f"{one.source} and {other.source} give some of the same speech, which would count "
                "twice. Give each part once."
            )


def listed(given: Any) -> list[Any]:
    return [*given] if isinstance(given, list | tuple) else [given]


def _opened(source: Source, rate: int | None) -> _Opened:
    if isinstance(source, bytes | bytearray | memoryview):
        return _decoded(source)
    if isinstance(source, str | PathLike):
        recording = describe(path := fspath(source))
        return _Opened(path, recording.digest, recording.info or probe(path))
    if not isinstance(source, np.ndarray):
        raise InputError(f"audio is a path, bytes or a NumPy array, not {type(source).__name__}.")
    if rate is None:
        raise InputError("an array of samples needs its `rate`, in Hz.")
    if source.ndim not in (1, 2) or not (source.dtype.kind == "f" or source.dtype == np.int16):
        raise InputError(
            f"the array is {source.dtype} of shape {source.shape}. Give (samples,) or (samples, "
            "channels), as floats within ±1 or as int16."
        )
    with _explained():
        check_layout(rate, n_channels := math.prod(source.shape[1:]))
        if source.dtype.kind == "f":
            checked_floats(source)
    digest = hashlib.sha256(f"{rate} {source.dtype.str} {source.shape} ".encode())
    digest.update(source.tobytes())
    info = AudioInfo(rate, n_channels, len(source))
    return _Opened("the array", digest.hexdigest(), info, source.reshape(len(source), n_channels))


def _decoded(content: bytes) -> _Opened:
    """Reads a file's content. Some formats can only be read from a file."""
    name = "the bytes given"
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "audio")).write_bytes(content)
        try:
            info = probe(str(file))
            chunks = [np.empty((0, info.channels), np.float32)]
            chunks += [chunk.copy() for chunk in read_channels(str(file), rate=info.rate)]
        except InputError as error:
            raise InputError(str(error).replace(str(file), name)) from None
    samples = np.concatenate(chunks)
    info = AudioInfo(info.rate, info.channels, len(samples))
    return _Opened(name, hashlib.sha256(content).hexdigest(), info, samples)


def _utterance(name: str, opened: _Opened, channel: Any, span: Span, text: str | None) -> Utterance:
    path, digest, info, samples = opened
    start, end = (math.nan if time is None else time for time in _checked_span(span, info, path))
    if channel is None and info.channels > 1:
        number = _only_voice(opened)
    else:
        number = _from_zero(1 if channel is None else channel, info, path)
    source = None if samples is None else partial(_read, samples, info.rate, number, span)
    utterance = locate(name, path, Recording(digest, info), number, start, end)
    return utterance._replace(text=(text or "").strip(), source=source)


def _read(samples: np.ndarray, own_rate: int, channel: int, span: Span, rate: int) -> Channels:
    with _explained():
        chunks = array_chunks(samples, own_rate, rate=rate, start=span[0], end=span[1])
    return Channels(chunks, channel, samples.shape[1])


def _only_voice(opened: _Opened) -> int:
    path, _, info, samples = opened
    if samples is None:
        chunks = read_channels(path, rate=VOICE_RATE)
    else:
        chunks = array_chunks(samples, info.rate, rate=VOICE_RATE, start=None, end=None)
    if (number := only_voice(chunks)) is None:
        raise InputError(
            f"{path} has {info.channels} channels, and which holds the speaker is not given. "
            f"{_CHANNEL_CURE}"
        )
    return number


def _from_zero(channel: int | str, info: AudioInfo, path: str) -> int:
    if (number := channel_number(channel)) >= info.channels:
        channels = counted(info.channels, "channel")
        raise InputError(f"{path} has {channels}, and {channel} is none. {_CHANNEL_CURE}")
    return number


def _checked_span(span: Any, info: AudioInfo, path: str) -> Span:
    if not isinstance(span, list | tuple) or len(span) != 2:
        raise InputError(f"`spans` is a list of (start, end), and {span!r} is no such pair.")
    start, end = span[0] or 0.0, info.seconds if span[1] is None else span[1]
    if not 0 <= start < min(end, info.seconds) or end > info.seconds + OVERSHOOT_SECONDS:
        raise InputError(
            f"{path} lasts {info.seconds:g} s, and has no span from {start:g} to {end:g} s. Give "
            "both times in seconds from its beginning."
        )
    return span[0], span[1]


def refuse_bad_files(faults: Sequence[str], most_listed: int = 10) -> NoReturn:
    first = f"{len(faults):,} of the recordings cannot be used. Mend them, or --skip-bad-files:"
    raise InputError("\n  ".join([first, *faults[:most_listed]]))


def notes_on_bad_files(faults: Sequence[str], skip_bad_files: bool) -> list[str]:
    """Says which recordings are left out, or refuses them if they may not be skipped."""
    if not faults:
        return []
    if not skip_bad_files:
        refuse_bad_files(faults)
    return [f"Left out {len(faults):,} recordings that cannot be used, such as {faults[0]}"]


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except FormatError as error:
        raise InputError(f"the array: {error}") from None
