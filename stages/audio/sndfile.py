"""WAV, FLAC, MP3, Ogg and the rest of what libsndfile reads."""

import os
import re
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any, BinaryIO

import numpy as np
import soundfile

from ..formats.files import FormatError, is_url, opened, size_of, version_of
from .containers import check_ogg_pages, check_wav_size, mp3_states_length
from .lending import lent
from .recording import AudioInfo, Recording, check_length, checked_floats, cut_short, piece_sizes

# The codings in which libsndfile seeks exactly, with the type that it delivers fastest.
SEEKABLE_SUBTYPES = {
    **dict.fromkeys(("PCM_16", "PCM_S8", "PCM_U8", "ULAW", "ALAW"), "int16"),
    **dict.fromkeys(("PCM_24", "PCM_32"), "int32"),
    **dict.fromkeys(("FLOAT", "DOUBLE"), "float32"),
}
UNKNOWN_LENGTH = 2**63 - 1
MP3_TRAILER_BYTES = 1024  # room for the tags that may follow the last frame

# For a file that is cut short, libsndfile shortens the signal and says so only in its log.
_LOGGED_SIZE = re.compile(r"(?:data|SSND|BODY|Data Size|riff|Riff size) *: (\d+) \(should be (\d+)")


class _Stream(soundfile.SoundFile):
    def seekable(self) -> bool:
        """Stops soundfile from seeking after every read, which decodes part of the file again."""
        return False


@contextmanager
def open_sndfile(file: BinaryIO, path: str) -> Iterator[Recording]:
    check_wav_size(file)
    try:
        with lent(file) as view, _Stream(view if is_url(path) else _descriptor(path)) as sound:
            _check_log(sound)
            samples = sound.frames
            if samples == UNKNOWN_LENGTH or sound.format == "MP3":
                samples = _true_length(path, version_of(path))
            info = AudioInfo(sound.samplerate, sound.channels, samples)
            read = partial(_read, sound, path, samples)
            seekable = sound.subtype in SEEKABLE_SUBTYPES and samples == sound.frames
            yield Recording(info, partial(read, 0, samples), read if seekable else None)
    except soundfile.LibsndfileError as error:
        reason = error.error_string.removeprefix("Error : ").rstrip(".")
        raise FormatError(f"is cut short, damaged or not audio ({reason})") from None


def _descriptor(path: str) -> int:
    """libsndfile reads it without the GIL. From a name it would guess formats by the suffix."""
    return os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))


def _check_log(sound: _Stream) -> None:
    if sound.format in ("WAV", "WAVEX", "FLAC"):
        return
    for promised, found in _LOGGED_SIZE.findall(sound.extra_info):
        if int(found) < int(promised):
            raise cut_short(found, promised, "bytes")


@lru_cache(1024)
def _true_length(path: str, version: Hashable) -> int:
    """Decodes a file to count its samples if it does not state them, as when written to a pipe."""
    with opened(path) as file, lent(file) as view, _Stream(view) as sound:
        if sound.frames != UNKNOWN_LENGTH and mp3_states_length(file):
            return sound.frames
        samples = 0
        while size := len(sound.read(4096, "int16")):
            check_length(samples := samples + size, sound.samplerate)
        # libsndfile guesses an MP3's length from its first frame, and reads no further.
        if samples == sound.frames and size_of(file) - view.tell() > MP3_TRAILER_BYTES:
            raise FormatError("is an MP3 of varying bit rate and no length; make WAV of it")
        return samples


def _read(sound: _Stream, path: str, samples: int, first: int, last: int) -> Iterator[np.ndarray]:
    dtype: Any = SEEKABLE_SUBTYPES.get(sound.subtype, "float32")
    if sound.format == "OGG":
        with opened(path) as file:
            check_ogg_pages(file)
    if first:
        sound.seek(first)
    for size in piece_sizes(last - first, sound.channels):
        piece = sound.read(size, dtype, always_2d=True)
        first += len(piece)
        if len(piece) < size:
            raise cut_short(first, samples)
        yield checked_floats(piece) if dtype == "float32" else piece
