"""WAV, FLAC, MP3, Ogg and the rest of what libsndfile reads, with the checks that it leaves out."""

import os
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import BinaryIO

import numpy as np
import soundfile

from ..formats.files import FormatError, is_url, size_of
from .recording import AudioInfo, Recording, check_length, cut_short, piece_sizes

# These fit int16, which libsndfile delivers faster than floats.
SHORT_SUBTYPES = {"PCM_16", "PCM_S8", "PCM_U8", "ULAW", "ALAW"}
SEEKABLE_SUBTYPES = SHORT_SUBTYPES | {"PCM_24", "PCM_32", "FLOAT", "DOUBLE"}
# What programs put for the size when they write WAV to a pipe.
UNKNOWN_WAV_SIZES = {0xFFFFFFFF, 0x7FFFFFFF, 0x7FFFF000, 0x80000000}
UNKNOWN_LENGTH = 2**63 - 1
MAX_WAV_CHUNKS = 1000
MAX_FLOAT_SAMPLE = 2.0**31

# For a file that is cut short, libsndfile shortens the signal and says so only in its log.
_LOGGED_SIZE = re.compile(r"(?:data|SSND|Data Size|riff|Riff size) *: (\d+) \(should be (\d+)\)")


class _Stream(soundfile.SoundFile):
    def seekable(self) -> bool:
        """Stops soundfile from seeking after every read, which decodes part of the file again."""
        return False


@contextmanager
def open_sndfile(file: BinaryIO, path: str) -> Iterator[Recording]:
    _check_wav_size(file)
    try:
        with _open(file, path) as sound:
            _check_log(sound)
            samples = sound.frames
            if samples == UNKNOWN_LENGTH:
                with _open(file, path) as again:
                    samples = _count_samples(again)
            info = AudioInfo(sound.samplerate, sound.channels, samples)
            read = partial(_read, sound, samples)
            seekable = sound.subtype in SEEKABLE_SUBTYPES and samples == sound.frames
            yield Recording(info, partial(read, 0, samples), read if seekable else None)
    except soundfile.LibsndfileError as error:
        reason = error.error_string.removeprefix("Error : ").rstrip(".")
        raise FormatError(f"is damaged, or not audio that segvox reads ({reason})") from None


def _open(file: BinaryIO, path: str) -> _Stream:
    # Given a name, libsndfile would guess headerless formats by the suffix. Given a descriptor it
    # reads without calling back into Python.
    file.seek(0)
    if is_url(path):
        return _Stream(file, "r")
    return _Stream(os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0)))


def _check_wav_size(file: BinaryIO) -> None:
    """libsndfile's log has no room for the data's size after long metadata, so find it here."""
    if not (order := {b"RIFF": "<", b"RIFX": ">"}.get(file.read(12)[:4])):
        return
    for _ in range(MAX_WAV_CHUNKS):
        if len(head := file.read(8)) < 8:
            return
        name, size = struct.unpack(f"{order}4sI", head)
        if name == b"data":
            if (found := size_of(file) - file.tell()) < size and size not in UNKNOWN_WAV_SIZES:
                raise cut_short(found, size, "bytes")
            return
        file.seek(size + size % 2, os.SEEK_CUR)
    raise FormatError(f"its header is over the limit of {MAX_WAV_CHUNKS} chunks")


def _check_log(sound: _Stream) -> None:
    if sound.format in ("WAV", "WAVEX", "FLAC"):
        return
    for promised, found in _LOGGED_SIZE.findall(sound.extra_info):
        if int(found) < int(promised):
            raise cut_short(found, promised, "bytes")


def _count_samples(sound: _Stream) -> int:
    samples = 0
    while size := len(sound.read(4096, "int16")):
        check_length(samples := samples + size, sound.samplerate)
    return samples


def _read(sound: _Stream, samples: int, first: int, last: int) -> Iterator[np.ndarray]:
    dtype = "int16" if sound.subtype in SHORT_SUBTYPES else "float32"
    if first:
        sound.seek(first)
    for size in piece_sizes(last - first, sound.channels):
        piece = sound.read(size, dtype, always_2d=True)
        first += len(piece)
        if len(piece) < size:
            raise cut_short(first, samples)
        if dtype == "float32" and not np.abs(piece).max() <= MAX_FLOAT_SAMPLE:
            raise FormatError("is damaged: some samples are huge, infinite or not numbers")
        yield piece
