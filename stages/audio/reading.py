"""Reads a recording, or a span of it, at the rate that is wanted."""

import threading
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import BinaryIO

import numpy as np

from ...cluster.errors import UnusableError
from ..formats.files import Explaining, FormatError, is_place, opened, version_of
from ..formats.htk import holds_features
from . import sphere
from .containers import headerless_coding, read_at
from .recording import PIECE_VALUES, AudioInfo, OpenAudio, Seconds, piece_sizes, span_in_samples

DECODED_FILES_KEPT = 8
DECODED_BYTES_IN_MEMORY = 1 << 24  # 8 minutes of a call; the rest goes to a temporary file
ARCHIVES = (b"\x1f\x8b", b"\x1f\x9d", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"PK\x03\x04")
_NOT_AUDIO = "holds features, not audio; give the recipe's first stage `do: read_features`"


@contextmanager
def open_recording(path: str, file: BinaryIO | None = None) -> Iterator[OpenAudio]:
    if is_place(path):
        raise UnusableError(f"{path}: {_NOT_AUDIO}")
    with Explaining(path), ExitStack() as stack:
        yield _recognised(file or stack.enter_context(opened(path)), path, stack)


def _recognised(file: BinaryIO, path: str, stack: ExitStack) -> OpenAudio:
    if (head := read_at(file, 0, 32)).startswith(sphere.MAGIC):
        return sphere.open_sphere(file, path)
    if not head or head.startswith(b"version https://git-lfs"):
        raise FormatError("is a Git LFS pointer; run `git lfs pull`" if head else "is empty")
    if not headerless_coding(file, path):
        if head.startswith(ARCHIVES):
            raise FormatError("is compressed, by gzip, zip or the like; unpack it")
        if head.startswith(b"\0") and holds_features(file):
            raise FormatError(_NOT_AUDIO)
        from .sndfile import open_sndfile

        if recording := open_sndfile(file, path, head, stack):
            return recording
    from .ffmpeg import open_ffmpeg

    return open_ffmpeg(file, path)


def probe(path: str, file: BinaryIO | None = None) -> AudioInfo:
    """Returns the rate, channels and length of the audio at a path or URL, or in its open file."""
    with open_recording(path, file) as audio:
        samples = audio.samples or audio.count_samples() or sum(map(len, audio.read_all()))
        return AudioInfo(audio.rate, audio.channels, samples)


def read_chunks(
    path: str, *, rate: int, channel: int | None = 0, start: Seconds = None, end: Seconds = None
) -> Iterator[np.ndarray]:
    """Yields one channel (counted from 0) at `rate`, as float32 chunks with full scale 1.

    `start` and `end` are in seconds; an end past the recording's is clipped. Damage raises
    UnusableError, perhaps only after the last chunk, where a checksum is compared.
    """
    with open_recording(path) as recording:
        pieces = _pieces(recording, path, channel, start, end)
        if channel is not None:
            pieces = (piece[:, channel] for piece in pieces)
        yield from _at_rate(pieces, recording.rate, rate)


read_channels = partial(read_chunks, channel=None)  # all in one pass, as (samples, channels)


def read_once(
    path: str, *, channel: int, start: Seconds, end: Seconds
) -> Callable[[int], Iterator[np.ndarray]]:
    """Decodes a span into memory. What it returns gives `read_channels`' chunks at any rate."""
    with open_recording(path) as recording:
        return partial(_at_rate, [*_pieces(recording, path, channel, start, end)], recording.rate)


def array_chunks(
    samples: np.ndarray, own_rate: int, *, rate: int, start: Seconds, end: Seconds
) -> Iterator[np.ndarray]:
    """Does what `read_chunks` does, for (samples,) or (samples, channels) in memory.

    An empty span is a FormatError.
    """
    span = samples[slice(*span_in_samples(len(samples), own_rate, start, end))]
    pieces = (span[at : at + PIECE_VALUES] for at in range(0, len(span), PIECE_VALUES))
    return _at_rate(pieces, own_rate, rate)


def _pieces(
    recording: OpenAudio, path: str, channel: int | None, start: Seconds, end: Seconds
) -> Iterator[np.ndarray]:
    recording.check_channel(channel or 0)
    if recording.read_span or not (start or end is not None):
        return recording.read(start, end)
    if isinstance(decoded := _decoded(path, version_of(path)), str):
        raise UnusableError(decoded)
    return decoded.read(start, end)


def _at_rate(pieces: Iterable[np.ndarray], own_rate: int, rate: int) -> Iterator[np.ndarray]:
    chunks = map(_as_float, pieces)
    return filter(len, chunks if rate == own_rate else _resample(chunks, own_rate, rate))


def _as_float(piece: np.ndarray) -> np.ndarray:
    chunk = piece.astype(np.float32, order="C")
    if piece.dtype.kind == "i":
        chunk *= 2.0 ** (1 - 8 * piece.itemsize)
    return chunk


def _resample(chunks: Iterator[np.ndarray], old_rate: int, new_rate: int) -> Iterator[np.ndarray]:
    import soxr

    first = next(chunks)
    stream = soxr.ResampleStream(old_rate, new_rate, first.shape[1] if first.ndim > 1 else 1)
    yield from map(stream.resample_chunk, chain([first], chunks))
    yield stream.resample_chunk(first[:0], last=True)


@lru_cache(DECODED_FILES_KEPT)
def _decoded(path: str, version: Hashable) -> OpenAudio | str:
    """Decodes and checks a file that allows no seeking, once for all its spans.

    A fault in its content is returned as text. One of the storage is raised, and so is not kept.
    """
    copy, lock = SpooledTemporaryFile(DECODED_BYTES_IN_MEMORY), threading.Lock()  # noqa: SIM115

    def read(first: int, last: int) -> Iterator[np.ndarray]:
        for size in piece_sizes(last - first, recording.channels):
            with lock:
                copy.seek(first * frame.itemsize)
                data = copy.read(size * frame.itemsize)
            first += size
            yield np.frombuffer(data, frame)

    weakref.finalize(read, copy.close)
    samples, frame = 0, np.dtype(np.float32)
    try:
        with open_recording(path) as recording:
            for piece in recording.read_all():
                copy.write(piece.tobytes())
                samples, frame = samples + len(piece), np.dtype((piece.dtype, piece.shape[1:]))
    except UnusableError as error:
        return str(error)
    return OpenAudio(recording.rate, recording.channels, samples, partial(read, 0, samples), read)
