"""M4A and MP4, as in VoxCeleb2, through the optional PyAV."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, BinaryIO

import numpy as np

from ...cluster.errors import InputError
from ..formats.files import FormatError, size_of
from .lending import lent
from .recording import PIECE_VALUES, AudioInfo, Recording, checked_floats, cut_short

# AAC comes in frames, and writers differ on whether the header counts the encoder's delay.
SLACK_SAMPLES = 4096


@contextmanager
def open_m4a(file: BinaryIO, path: str) -> Iterator[Recording]:
    try:
        import av.error
    except ImportError:
        raise InputError(f"{path}: M4A needs PyAV: pip install 'segvox[m4a]'") from None
    try:
        with lent(file) as view, av.open(view, "r", "mp4", metadata_errors="ignore") as container:
            if not container.streams.audio:
                raise FormatError("is an MP4 file without sound")
            stream = container.streams.audio[0]
            if not (stream.codec_context and stream.duration and stream.time_base):
                raise FormatError("its header gives no known coding or no length")
            _check_size(stream, file)
            stream.codec_context.options = {"err_detect": "explode"}  # never conceal damage
            samples = round(stream.duration * stream.time_base * stream.rate)
            info = AudioInfo(stream.rate, stream.channels, samples)
            yield Recording(info, lambda: _read(container.decode(stream), info))
    except av.error.FFmpegError as error:
        raise FormatError(f"is cut short or damaged ({error.strerror}); copy it again") from None


def _check_size(stream: Any, file: BinaryIO) -> None:
    promised = max((entry.pos + entry.size for entry in stream.index_entries[-1:]), default=0)
    if (found := size_of(file)) < promised:
        raise cut_short(found, promised, "bytes")


def _read(frames: Iterator[Any], info: AudioInfo) -> Iterator[np.ndarray]:
    found = 0
    for piece in _gather(frames, info):
        wanted = piece[: max(info.samples - found, 0)]  # the last frame is padded
        if (found := found + len(piece)) > info.samples + SLACK_SAMPLES:
            raise FormatError(f"is damaged: it holds more than its {info.samples} samples")
        yield checked_floats(wanted)
    if found < info.samples - SLACK_SAMPLES:
        raise cut_short(found, info.samples)


def _gather(frames: Iterator[Any], info: AudioInfo) -> Iterator[np.ndarray]:
    """Joins frames into pieces of float32."""
    import av

    interleave = av.AudioResampler("flt", frame_size=PIECE_VALUES // info.channels)
    for frame in chain(frames, [None]):
        if frame and (frame.rate, frame.layout.nb_channels) != (info.rate, info.channels):
            raise FormatError("its rate or its count of channels changes part of the way through")
        for piece in interleave.resample(frame):
            yield piece.to_ndarray().reshape(-1, info.channels)
