"""Looks into WAV, Ogg and MP3 files for what libsndfile would pass over with a shorter signal."""

import os
import struct
import zlib
from typing import BinaryIO

from ..formats.files import FormatError, size_of
from .recording import cut_short

# What programs put for the size when they write WAV to a pipe.
UNKNOWN_WAV_SIZES = {0xFFFFFFFF, 0x7FFFFFFF, 0x7FFFF000, 0x80000000}
MAX_WAV_CHUNKS = 1000

_OGG_PAGE = struct.Struct("<4sxB8xIIIB")  # signature, flags, stream, page, CRC, count of segments
_LAST_OGG_PAGE = 4
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def check_wav_size(file: BinaryIO) -> None:
    """Raises if the file is WAV and holds less data than its header says."""
    file.seek(0)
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


def check_ogg_pages(file: BinaryIO) -> None:
    """Raises unless the file is one stream whose pages are all there and sound."""
    file.seek(0)
    flags, following = 0, None
    while not flags & _LAST_OGG_PAGE:
        start, head = file.tell(), file.read(_OGG_PAGE.size).ljust(_OGG_PAGE.size)
        signature, flags, stream, page, crc, n_segments = _OGG_PAGE.unpack(head)
        sizes = file.read(n_segments)
        content = head[:22] + bytes(4) + head[26:] + sizes + file.read(sum(sizes))
        in_order = following in (None, (stream, page))
        if signature != b"OggS" or crc != _ogg_crc(content) or not in_order:
            raise FormatError(f"is cut short or damaged at byte {start}; copy it again")
        following = stream, page + 1
    if file.read(4) == b"OggS":
        raise FormatError("is several Ogg streams joined together; make WAV or FLAC of it")


def mp3_states_length(file: BinaryIO) -> bool:
    """Whether the first frame, after any ID3 tags, is a Xing or Info header."""
    file.seek(0)
    while (head := file.read(10)).startswith(b"ID3"):
        size = sum(byte << 7 * place for place, byte in enumerate(reversed(head[6:])))
        file.seek(size, os.SEEK_CUR)
    frame = file.read(48)
    return b"Xing" in frame or b"Info" in frame


def _ogg_crc(content: bytes) -> int:
    """zlib's CRC, but with bits in the other order and nothing inverted."""
    crc = zlib.crc32(content.translate(_REVERSED_BITS), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return int(f"{crc:032b}"[::-1], 2)
