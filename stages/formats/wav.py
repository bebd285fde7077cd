"""Writes 16-bit WAV files."""

import wave
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from .files import FormatError
from .output import created

MAX_WAV_BYTES = 2**32 - 64


def write_wav(path: Path, pieces: Iterable[np.ndarray], rate: int, channels: int) -> int:
    """Writes pieces of (samples, channels), integers or floats, and counts the clipped samples."""
    clipped = 0
    with created(path) as file, wave.open(file, "wb") as wav:
        wav.setparams((channels, 2, rate, 0, "NONE", ""))
        for piece in pieces:
            if file.tell() + 2 * piece.size > MAX_WAV_BYTES:
                raise FormatError("is too long for a WAV file, which holds 4 GB")
            if piece.dtype.kind == "f":
                clipped += int(np.count_nonzero(np.abs(piece) > 1))
            wav.writeframesraw(_as_16_bits(piece).astype(np.int16).tobytes())
    return clipped


def _as_16_bits(piece: np.ndarray) -> np.ndarray:
    """Converts as FFmpeg does: floats are rounded, and of integers the top bits are kept."""
    if piece.dtype.kind == "f":
        return np.rint(piece * 32768).clip(-32768, 32767)
    return piece.astype(np.int32) << (32 - 8 * piece.itemsize) >> 16
