"""Reads a recording, or a span of it, at the rate that is wanted."""

import math
import tempfile
import threading
import weakref
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain

import numpy as np

from ...cluster.errors import UnusableError
from ..formats.files import FormatError, opened, version_of
from ..formats.htk import holds_features
from ..formats.ready_made import is_place
from . import sphere
from .recording import PIECE_VALUES, AudioInfo, Recording, piece_sizes

DECODED_FILES_KEPT = 8
DECODED_BYTES_IN_MEMORY = 1 << 24  # 8 minutes of a call; the rest goes to a temporary file
UNREAD_FORMATS = {
    b"ajkg": "shorten without a SPHERE header",
    b"wvpk": "WavPack",
    b"MAC ": "Monkey's Audio",
    b"#!AMR": "AMR",
    b"\x30\x26\xb2\x75": "Windows Media",
    b"\x1a\x45\xdf\xa3": "Matroska or WebM",
    b"\xff\xf1": "AAC without an M4A container",
    b"\xff\xf9": "AAC without an M4A container",
    b"\x1f\x8b": "compressed by gzip",
    b"\x1f\x9d": "compressed by compress",
    b"BZh": "compressed by bzip2",
    b"\xfd7zXZ": "compressed by xz",
    b"\x28\xb5\x2f\xfd": "compressed by zstd",
    b"PK\x03\x04": "a zip archive",
    b"version https://git-lfs": "a Git LFS pointer",
}
_NOT_AUDIO = "holds features, not audio; give the recipe's first stage `do: read_features`"


@contextmanager
def open_recording(path: str) -> Iterator[Recording]:
    if is_place(path):
        raise UnusableError(f"{path}: {_NOT_AUDIO}")
    with opened(path) as file:
        if not (head := file.read(32)):
            raise FormatError("is empty")
        for magic, name in UNREAD_FORMATS.items():
            if head.startswith(magic):
                raise FormatError(f"is {name}, which segvox does not read; make WAV or FLAC of it")
        if head.startswith(b"\0") and holds_features(file):
            raise FormatError(_NOT_AUDIO)
        file.seek(0)
        if head.startswith(sphere.MAGIC):
            yield sphere.open_sphere(file, path)
            return
        if head[4:8] == b"ftyp":
            from .m4a import open_m4a as open_format
        else:
            from .sndfile import open_sndfile as open_format
        with open_format(file, path) as recording:
            yield recording


def probe(path: str) -> AudioInfo:
    """What a recording's header says. `path` is a local path or an fsspec URL."""
    with open_recording(path) as recording:
        return recording.info


def read_chunks(
    path: str, *, rate: int, channel: int = 0, start: float | None = None, end: float | None = None
) -> Iterator[np.ndarray]:
    """Yields one channel (counted from 0) at `rate`, as float32 chunks with full scale 1.

    `start` and `end` are in seconds; an end past the recording's is clipped. Damage raises
    UnusableError, perhaps only after the last chunk, where a checksum is compared.
    """
    return _read(path, channel, rate, start, end)


def read_channels(
    path: str, *, rate: int, start: float | None = None, end: float | None = None
) -> Iterator[np.ndarray]:
    """`read_chunks` for all the channels in one pass. The chunks are (samples, channels)."""
    return _read(path, None, rate, start, end)


def array_chunks(
    samples: np.ndarray, own_rate: int, *, rate: int, start: float | None, end: float | None
) -> Iterator[np.ndarray]:
    """The same for (samples,) or (samples, channels) in memory. An empty span is a FormatError."""
    first, last = _span(AudioInfo(own_rate, 1, len(samples)), start, end)
    span = samples[first:last]
    pieces = (span[at : at + PIECE_VALUES] for at in range(0, len(span), PIECE_VALUES))
    return _at_rate(pieces, own_rate, rate)


def _read(
    path: str, channel: int | None, rate: int, start: float | None, end: float | None
) -> Iterator[np.ndarray]:
    with open_recording(path) as recording:
        info = recording.info
        check_channel(info, channel or 0)
        first, last = _span(info, start, end)
        if (first, last) == (0, info.samples):
            pieces = recording.read_all()
        elif recording.read_span:
            pieces = recording.read_span(first, last)
        elif isinstance(decoded := _decoded(path, version_of(path)), str):
            raise UnusableError(decoded)
        else:
            pieces = decoded.read(first, last)
        if channel is not None:
            pieces = (piece[:, channel] for piece in pieces)
        yield from _at_rate(pieces, info.rate, rate)


def _at_rate(pieces: Iterator[np.ndarray], own_rate: int, rate: int) -> Iterator[np.ndarray]:
    chunks = map(_as_float, pieces)
    return filter(len, chunks if rate == own_rate else _resample(chunks, own_rate, rate))


def check_channel(info: AudioInfo, channel: int) -> None:
    if not 0 <= channel < info.channels:
        raise FormatError(f"has no channel {channel + 1}: it has {info.channels}")


def _span(info: AudioInfo, start: float | None, end: float | None) -> tuple[int, int]:
    """In samples, rounded as Kaldi rounds."""
    start, end = start or 0.0, info.seconds if end is None else end
    if 0 <= start < end and start < info.seconds:
        first, last = (int(min(time, info.seconds) * info.rate + 0.5) for time in (start, end))
        if first < last:
            return first, last
    raise FormatError(f"has no samples from {start:g} to {end:g} s: it lasts {info.seconds:g} s")


def _as_float(piece: np.ndarray) -> np.ndarray:
    chunk = piece.astype(np.float32, order="C")
    if piece.dtype.kind == "i":
        chunk *= 2.0 ** (1 - 8 * piece.itemsize)
    return chunk


def _resample(chunks: Iterator[np.ndarray], old_rate: int, new_rate: int) -> Iterator[np.ndarray]:
    import soxr

    first = next(chunks)
    stream = soxr.ResampleStream(old_rate, new_rate, math.prod(first.shape[1:]))
    yield from map(stream.resample_chunk, chain([first], chunks))
    yield stream.resample_chunk(first[:0], last=True)


class _Decoded:
    """A file that cannot be entered in the middle, decoded once for all its spans.

    So each span is checked by the whole file's checksum, whichever others are read.
    """

    def __init__(self, recording: Recording) -> None:
        self._file = tempfile.SpooledTemporaryFile(DECODED_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self._samples, self._channels = 0, recording.info.channels
        for piece in recording.read_all():
            self._file.write(piece.tobytes())
            self._samples += len(piece)
            self._frame = np.dtype((piece.dtype, (self._channels,)))

    def read(self, first: int, last: int) -> Iterator[np.ndarray]:
        if first >= self._samples:
            raise FormatError(f"the span starts after the last of its {self._samples} samples")
        for size in piece_sizes(min(last, self._samples) - first, self._channels):
            with self._lock:
                self._file.seek(first * self._frame.itemsize)
                data = self._file.read(size * self._frame.itemsize)
            first += size
            yield np.frombuffer(data, self._frame)


@lru_cache(DECODED_FILES_KEPT)
def _decoded(path: str, version: Hashable) -> _Decoded | str:
    """Or what is wrong with the file's content, which is not worth finding again for each span."""
    try:
        with open_recording(path) as recording:
            return _Decoded(recording)
    except UnusableError as error:
        return str(error)
