"""Writes any recording that segvox reads as 16-bit WAV."""

import wave
from pathlib import Path

import numpy as np

from ...cluster.errors import InputError
from ..formats.files import created, is_url
from .reading import check_channel, open_recording

MAX_WAV_BYTES = 2**32 - 64


def convert_to_wav(source: str, target: Path, channel: int | None = None) -> int:
    """Writes all channels, or one (counted from 0). Returns the count of samples clipped."""
    clipped = 0
    with open_recording(source) as recording:
        info = recording.info
        check_channel(info, channel or 0)
        kept = list(range(info.channels)) if channel is None else [channel]
        if not is_url(source) and target.exists() and target.samefile(source):
            raise InputError(f"{target}: is the file to convert; give the copy another name")
        if 2 * len(kept) * info.samples > MAX_WAV_BYTES:
            raise InputError(f"{source}: is too long for a WAV file, which holds 4 GB")
        with created(target) as file, wave.open(file, "wb") as wav:
            wav.setparams((len(kept), 2, info.rate, info.samples, "NONE", ""))
            for piece in recording.read_all():
                piece = piece[:, kept]
                if piece.dtype.kind == "f":
                    clipped += int(np.count_nonzero(np.abs(piece) > 1))
                wav.writeframesraw(_as_16_bits(piece).astype(np.int16).tobytes())
    return clipped


def _as_16_bits(piece: np.ndarray) -> np.ndarray:
    """As FFmpeg does it: floats are rounded, and of integers the top bits are kept."""
    if piece.dtype.kind == "f":
        return np.rint(piece * 32768).clip(-32768, 32767)
    return piece.astype(np.int32) << (32 - 8 * piece.itemsize) >> 16
