"""Every container and codec that has no faster reader, through PyAV."""

import struct
from collections import defaultdict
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
MERGED_SAMPLES = 1 << 14
MP3_TAG_BYTES = 2048  # joined files have tags between their frames
# The samples that a packet may hold, by container and decoder, where packets can be counted.
PACKET_SAMPLES = {
    ("mp3", "mp3float"): (576, 1152),
    ("mov", "aac"): (1024,),
    **dict.fromkeys([("ogg", "opus"), ("matroska", "opus")], (480, 960, 1920, 2880)),
}


def open_ffmpeg(file: BinaryIO, path: str) -> OpenAudio:
    with _container(file, path) as container:
        if not (streams := container.streams.audio) or not streams[0].codec_context:
            raise FormatError("has no sound track in a coding that segvox reads")
        if len(streams) > 1:
            warn_once(f"{path}: reading only the first of its {len(streams)} sound tracks")
        rate, layout = streams[0].rate, streams[0].layout
        is_padded = container.format.name.startswith(("mov", "ogg"))  # to a whole last frame
        length = round((streams[0].duration or 0) * streams[0].time_base * rate) if is_padded else 0

    def padding(samples: int) -> int:
        return samples - length if length and 0 < samples - length < SLACK_SECONDS * rate else 0

    def read_all() -> Iterator[np.ndarray]:
        frames = chain.from_iterable(_merged(_frames(file, path, p)) for p in joined_parts(file))
        samples, size = 0, PIECE_VALUES // layout.nb_channels
        for _, alike in groupby(frames, _form_of):
            resampler = av.AudioResampler("flt", layout, rate, size, threads=1)
            for frame in chain.from_iterable(map(resampler.resample, chain(alike, [None]))):
                piece = frame.to_ndarray().reshape(-1, layout.nb_channels)
                excess = padding(samples := samples + len(piece))
                yield checked_floats(piece[:-excess] if excess and len(piece) < size else piece)
        if not samples:
            raise FormatError("holds no samples")

    def count_samples() -> int | None:
        if len(parts := joined_parts(file)) != 1:
            return None
        with _container(file, path, parts[0]) as container:
            samples = _samples_in_packets(container, parts[0])
        return samples and samples - padding(samples)

    return OpenAudio(rate, layout.nb_channels, None, read_all, count_samples=count_samples)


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


def _kind_of(container: Any) -> str:
    return container.format.name.split(",")[0]


def _form_of(frame: Any) -> tuple[int, str, str]:
    return frame.rate, frame.format.name, frame.layout.name


def _samples_in_packets(container: Any, part: range) -> int | None:
    """Counts what decoding would give, if the packets are alike and have no gaps between them."""
    stream, kind = container.streams.audio[0], _kind_of(container)
    if not (usual := PACKET_SAMPLES.get((kind, stream.name))):
        return None
    starts, durations, skipped = [], [], 0
    for packet in _packets(container, part):
        if packet.stream is not stream or not packet.size:
            continue
        if packet.pts is None or (kind == "mp3" and not _is_one_mp3_frame(bytes(packet))):
            return None
        starts.append(packet.pts)
        durations.append(packet.duration or 0)
        if packet.has_sidedata("skip_samples"):
            delay, padding = struct.unpack_from("<II", bytes(packet.get_sidedata("skip_samples")))
            skipped += delay if kind == "ogg" else delay + padding
    # Ogg and MP4 take the padding off the last packet's duration, and only MP4 still decodes it.
    if len({*(durations[:-1] if kind in ("ogg", "mov") else durations)}) != 1:
        return None
    if kind == "ogg":
        skipped += durations[0] - durations[-1]
    each = durations[0] * stream.time_base * stream.rate
    drift = np.ptp(starts - durations[0] * np.arange(len(starts))) * float(stream.time_base)
    samples = int(each) * len(starts) - skipped
    check_length(samples / stream.rate)
    return samples if each in usual and drift < SLACK_SECONDS and samples > 0 else None


def _is_one_mp3_frame(packet: bytes) -> bool:
    return packet.startswith(b"\xff") and len(packet) <= MP3_TAG_BYTES


def _merged(frames: Iterator[Any]) -> Iterator[Any]:
    """Joins frames into long ones, since converting a short one costs as much as decoding it."""
    for _, alike in groupby(frames, _form_of):
        queue = av.AudioFifo()
        for frame in alike:
            frame.pts = None
            queue.write(frame)
            if queue.samples >= MERGED_SAMPLES:
                yield queue.read()
        if queue.samples:
            yield queue.read()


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
        stream, kind = container.streams.audio[0], _kind_of(container)
        stream.codec_context.options = {"err_detect": "crccheck+explode"}  # never conceal damage
        for packet in _packets(container, part):
            if kind in ("aac", "mp3"):  # these have no timestamps but FFmpeg's guesses
                packet.pts = packet.dts = None
            try:
                yield from packet.decode() if packet.stream is stream else ()
            except av.error.FFmpegError:
                if stream.name.startswith("amr") and packet.size <= AMR_PAUSE_BYTES:
                    yield _silence(stream, 0.02)
                elif not stream.name.startswith("mp3"):
                    raise
                elif packet.size > MP3_TAG_BYTES:
                    warn_once(f"{path}: skipping bytes that are not MP3: a picture, or damage")


def _packets(container: Any, part: range) -> Iterator[Any]:
    """Yields the packets of every stream, and raises if they end before the header says."""
    kind, ends = _kind_of(container), defaultdict(int)  # by stream, in its own ticks
    stated = _stated_seconds(container, kind, container.streams.audio[0], len(part))
    for packet in container.demux():
        stream = packet.stream
        ends[stream] = max(ends[stream], (packet.pts or 0) + (packet.duration or 0))
        if packet.is_corrupt and kind == "mov":
            raise FormatError("is cut short: it ends inside a packet; copy it again")
        yield packet
    end = max((ticks * float(each.time_base) for each, ticks in ends.items() if ticks), default=0)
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
