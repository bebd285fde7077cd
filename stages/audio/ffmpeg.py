"""Every container and codec that has no faster reader, through PyAV."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, groupby, repeat
from typing import Any, BinaryIO

import av.error
import numpy as np

from ..formats.callback_file import CallbackFile
from ..formats.files import FormatError
from .containers import headerless_coding, is_placeholder, joined_parts, wav_outgrew_header
from .recording import PIECE_VALUES, OpenAudio, check_length, checked_floats, cut_short, warn_once

# No playlist is among these, and no protocol is allowed, so nothing but the file is opened.
CONTAINERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dss,dts,eac3,flac,flv,ilbc,loas,matroska,mov,mp3,mpc,"
    "mpc8,mpeg,mpegts,nut,ogg,rm,sox,tak,tta,voc,w64,wav,wv,alaw,mulaw,s16le,gsm,g722"
)
SLACK_SECONDS = 0.2  # writers differ on whether a length counts the codec's delay and padding
MAX_GAPS_SECONDS = 1800  # more than this in all comes from a wrong clock
AMR_PAUSE_BYTES = 6  # FFmpeg does not decode these frames of comfort noise
MP3_TAG_BYTES = 2048  # joined files have tags between their frames


def open_ffmpeg(file: BinaryIO, path: str) -> OpenAudio:
    with _container(file, path) as container:
        if not (streams := container.streams.audio) or not streams[0].codec_context:
            raise FormatError("has no sound track in a coding that segvox reads")
        if len(streams) > 1:
            warn_once(f"{path}: reading only the first of its {len(streams)} sound tracks")
        rate, layout = streams[0].rate, streams[0].layout
        is_padded = container.format.name.startswith(("mov", "ogg"))  # to a whole last frame
        length = round((streams[0].duration or 0) * streams[0].time_base * rate) if is_padded else 0

    def read_all() -> Iterator[np.ndarray]:
        frames = chain.from_iterable(_frames(file, path, part) for part in joined_parts(file))
        samples, size = 0, PIECE_VALUES // layout.nb_channels
        for _, alike in groupby(frames, lambda f: (f.rate, f.format.name, f.layout.name)):
            resampler = av.AudioResampler("flt", layout, rate, size, threads=1)
            for frame in chain.from_iterable(map(resampler.resample, chain(alike, [None]))):
                piece = frame.to_ndarray().reshape(-1, layout.nb_channels)
                excess = (samples := samples + len(piece)) - length
                is_last = length and len(piece) < size and 0 < excess < SLACK_SECONDS * rate
                yield checked_floats(piece[:-excess] if is_last else piece)
        if not samples:
            raise FormatError("holds no samples")

    return OpenAudio(rate, layout.nb_channels, None, read_all)


@contextmanager
def _container(file: BinaryIO, path: str, part: range | None = None) -> Iterator[Any]:
    coding, rate = headerless_coding(file, path) or (None, 0)
    options = {"format_whitelist": CONTAINERS, "protocol_whitelist": "none"}
    try:
        with CallbackFile(file, part) as view:
            options |= {"sample_rate": f"{rate}", "ignore_length": f"{wav_outgrew_header(view):d}"}
            view.seek(0)
            with av.open(view, "r", coding, None, options, metadata_errors="ignore") as container:
                yield container
    except av.error.FFmpegError as error:
        raise FormatError(f"is cut short, damaged or not audio ({error.strerror})") from None


def _frames(file: BinaryIO, path: str, part: range) -> Iterator[Any]:
    """Yields frames, with silence where the timestamps skip, so that spans keep their places."""
    seconds, room, start = 0.0, MAX_GAPS_SECONDS, None
    for frame in _decode(file, path, part):
        start = (frame.time or 0.0) if start is None else start
        if SLACK_SECONDS < (gap := (frame.time or 0.0) - start - seconds) < room:
            seconds, room = seconds + gap, room - gap
            warn_once(f"{path}: has gaps with no audio, which are read as silence")
            yield from repeat(_silence(frame, 0.04), round(gap / 0.04))
        check_length(seconds := seconds + frame.samples / frame.rate)
        yield frame


def _decode(file: BinaryIO, path: str, part: range) -> Iterator[Any]:
    with _container(file, path, part) as container:
        stream, kind = container.streams.audio[0], container.format.name.split(",")[0]
        end, stated = 0.0, _stated_seconds(container, kind, stream, len(part))
        stream.codec_context.options = {"err_detect": "crccheck+explode"}  # never conceal damage
        for packet in container.demux():
            end = max(end, ((packet.pts or 0) + (packet.duration or 0)) * float(packet.time_base))
            if kind in ("aac", "mp3"):  # these have no timestamps but FFmpeg's guesses
                packet.pts = packet.dts = None
            if packet.is_corrupt and kind == "mov":
                raise FormatError("is cut short: it ends inside a packet; copy it again")
            try:
                yield from packet.decode() if packet.stream is stream else ()
            except av.error.FFmpegError:
                if stream.name.startswith("amr") and packet.size <= AMR_PAUSE_BYTES:
                    yield _silence(stream, 0.02)
                elif not stream.name.startswith("mp3"):
                    raise
                elif packet.size > MP3_TAG_BYTES:
                    warn_once(f"{path}: skipping bytes that are not MP3: a picture, or damage")
        is_spare_header = part.start and not end  # which SoX adds to CAF in a pipe
        if stated > end + SLACK_SECONDS and not (is_placeholder(stated) or is_spare_header):
            raise cut_short(round(end, 2), round(stated, 2), "seconds")


def _stated_seconds(container: Any, kind: str, stream: Any, size: int) -> float:
    """Returns where the header says that the audio ends, or 0 if FFmpeg only guesses it."""
    if kind in ("avi", "caf"):
        return float(stream.frames * stream.time_base)
    if stream.duration is None:  # the length is the whole file's, and a picture may linger
        return (container.duration or 0) / av.time_base - (2 if container.streams.video else 0)
    seconds = float(stream.duration * stream.time_base)
    is_past_file = kind == "mp3" and seconds * (stream.bit_rate or 0) / 8 > size
    is_stated = is_past_file or kind in ("mov", "flac", "tta", "wv", "ape")
    return seconds + float((stream.start_time or 0) * stream.time_base) if is_stated else 0.0


def _silence(like: Any, seconds: float) -> Any:
    frame = av.AudioFrame(like.format.name, like.layout, round(seconds * like.rate))
    frame.rate = like.rate
    for plane in frame.planes:
        plane.update(bytes(plane.buffer_size))
    return frame
