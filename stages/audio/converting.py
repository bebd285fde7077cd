"""Copies any recording that segvox reads to 16-bit WAV."""

from pathlib import Path

from ..formats.files import blaming
from ..formats.wav import write_wav
from .reading import open_recording


def convert_to_wav(source: str, target: Path, channel: int | None = None) -> int:
    """Writes all channels, or one (counted from 0). Returns the count of samples clipped."""
    with open_recording(source) as recording:
        recording.check_channel(channel or 0)
        kept = list(range(recording.channels)) if channel is None else [channel]
        pieces = (piece[:, kept] for piece in blaming(source, recording.read_all()))
        return write_wav(target, pieces, recording.rate, len(kept))
