"""The fast path, through libsndfile: WAV, FLAC and the like, if they state their true length."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, BinaryIO

import numpy as np
from soundfile import LibsndfileError, SoundFile

from ..formats.callback_file import CallbackFile
from ..formats.files import FormatError, is_url, size_of
from .containers import check_size, is_placeholder, joined_parts, wav_outgrew_header
from .recording import OpenAudio, checked_floats, cut_short, piece_sizes

# The codings in which libsndfile seeks exactly, with the type that it delivers fastest.
SEEKABLE_SUBTYPES = {
    **dict.fromkeys(("PCM_16", "PCM_S8", "PCM_U8", "ULAW", "ALAW"), "int16"),
    **dict.fromkeys(("PCM_24", "PCM_32"), "int32"),
    **dict.fromkeys(("FLOAT", "DOUBLE"), "float32"),
}
# For a file that is cut short, libsndfile shortens the signal and says so only in its log.
_LOGGED_SIZE = re.compile(r"(?:data|SSND|BODY|Data Size|riff|Riff size) *: (\d+) \(should be (\d+)")


class _Stream(SoundFile):
    def seekable(self) -> bool:
        """Stops soundfile from seeking after every read, which decodes part of the file again."""
        return False


def open_sndfile(file: BinaryIO, path: str, head: bytes, stack: ExitStack) -> OpenAudio | None:
    """Opens a file, or returns None if it is one for FFmpeg. The stack keeps it open."""
    if head.startswith((b"ID3", b"\xff", b"OggS", b"caff")) or wav_outgrew_header(file):
        if head.startswith(b"RIFX"):  # FFmpeg would swap its bytes
            raise FormatError("is big-endian WAV with more audio than its header says")
        return None
    if (sound := _open(file, path, stack)) is None or "MPEG" in (subtype := sound.subtype):
        return None
    rate, samples = sound.samplerate, sound.frames
    if not samples or (head.startswith(b"fLaC") and is_placeholder(samples / rate)):
        return None
    if not head.startswith((b"RIF", b"fLaC")):
        for promised, found in _LOGGED_SIZE.findall(sound.extra_info):
            check_size(int(found), int(promised), int(found) * rate / samples)
    read = partial(_read, sound, file)
    read_span = read if subtype in SEEKABLE_SUBTYPES else None
    return OpenAudio(rate, sound.channels, samples, partial(read, 0, samples), read_span)


def _open(file: BinaryIO, path: str, stack: ExitStack) -> _Stream | None:
    with suppress(LibsndfileError):
        if not is_url(path):  # a descriptor is read without the GIL, but its failures are hidden
            return stack.enter_context(_Stream(os.open(path, getattr(os, "O_BINARY", os.O_RDONLY))))
    with suppress(LibsndfileError):
        return stack.enter_context(_Stream(stack.enter_context(CallbackFile(file))))


def _read(sound: _Stream, file: BinaryIO, first: int, last: int) -> Iterator[np.ndarray]:
    try:
        yield from _pieces(sound, first, last)
    except FormatError:  # or the storage failed, which reading it again through Python shows
        with CallbackFile(file) as view, _Stream(view) as again:
            sum(map(len, _pieces(again, first, last)))
        raise OSError(errno.EIO, os.strerror(errno.EIO)) from None
    if last == sound.frames and sound.format not in ("WAV", "WAVEX"):
        source = sound.name
        reached = os.lseek(source, 0, os.SEEK_CUR) if isinstance(source, int) else source.tell()
        if reached < size_of(file) and len(joined_parts(file)) > 1:
            raise FormatError("is several files joined end to end; join their audio with SoX")


def _pieces(sound: _Stream, first: int, last: int) -> Iterator[np.ndarray]:
    dtype: Any = SEEKABLE_SUBTYPES.get(sound.subtype, "float32")
    try:
        if first:
            sound.seek(first)
        for size in piece_sizes(last - first, sound.channels):
            piece = np.empty((size, sound.channels), dtype)
            first += (n_read := sound.buffer_read_into(piece, dtype))
            if n_read < size:
                raise cut_short(first, sound.frames)
            yield checked_floats(piece) if dtype == "float32" else piece
    except LibsndfileError as error:
        raise FormatError(f"is cut short or damaged ({error.error_string})") from None
