"""NIST SPHERE: PCM, mu-law and A-law samples, plain or with embedded shorten."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from ..formats.files import FormatError, size_of
from .containers import is_placeholder, read_at
from .recording import OpenAudio, check_layout, cut_short, piece_sizes, warn_once

MAGIC = b"NIST_1A"
MAX_HEADER_BYTES = 1 << 20
CODINGS = {"pcm": "pcm", "ulaw": "ulaw", "mu-law": "ulaw", "pculaw": "pculaw", "alaw": "alaw"}
BYTE_ORDERS = {"01": "<", "10": ">", "012": "<", "210": ">", "0123": "<", "3210": ">"}

_FIELD = re.compile(r"(\w+)[ \t]+-(?:[ir]|s\d+)[ \t]([^;]*)")


@dataclass(frozen=True)
class _Header:
    size: int
    rate: int
    channels: int
    count: int | None  # per channel, but of both channels in the first Switchboard release
    coding: str
    shortened: bool
    width: int  # bytes in a sample
    byte_order: str
    checksum: int | None


def open_sphere(file: BinaryIO, path: str) -> OpenAudio:
    header = _read_header(file)
    recording = partial(OpenAudio, header.rate, header.channels)
    if header.shortened:
        if header.count is None:
            raise FormatError("its SPHERE header has no sample_count, which shorten needs")
        return recording(header.count, lambda: _whole(header, _unshorten(file, header)))
    samples, stored = _count_samples(file, header, path), partial(_read_plain, file, header)
    return recording(
        samples,
        lambda: _whole(header, stored(0, samples)),
        lambda first, last: (_linear(header, piece) for piece in stored(first, last)),
    )


def _read_fields(file: BinaryIO) -> tuple[int, dict[str, str]]:
    """Returns the header's size and its fields."""
    if not (digits := read_at(file, 8, 8).strip()).isdigit():
        raise FormatError("its SPHERE header does not give its own size")
    if not 16 < (size := int(digits)) <= MAX_HEADER_BYTES:
        raise FormatError(f"its SPHERE header has {size} bytes; the limit is {MAX_HEADER_BYTES}")
    text = file.read(size - 16).decode("latin-1")
    body, ended, _ = text.partition("\nend_head")
    if len(text) < size - 16 or not ended:
        raise FormatError("its SPHERE header is cut short or has no end_head; copy it again")
    matches = (_FIELD.match(line.lstrip()) for line in body.split("\n"))
    return size, {match[1]: match[2].strip() for match in matches if match}


def _number(fields: dict[str, str], name: str, default: Any = None) -> Any:
    if name not in fields:
        return default
    if not re.fullmatch(r"[-+]?[0-9]{1,18}(\.[0-9]*)?([eE]\+?0?[0-9])?", fields[name]):
        raise FormatError(f"its SPHERE field {name} is {fields[name][:40]!r}, not a number")
    return round(float(fields[name]))


def _read_header(file: BinaryIO) -> _Header:
    size, fields = _read_fields(file)
    rate, channels = _number(fields, "sample_rate"), _number(fields, "channel_count", 1)
    if rate is None:
        raise FormatError("its SPHERE header has no sample_rate")
    check_layout(rate, channels)
    if channels > 1 and fields.get("channels_interleaved", "").upper() == "FALSE":
        raise FormatError("its channels are not interleaved, which segvox does not read")
    coding, shortened = _parse_coding(fields)
    shortened = shortened or file.read(5) in (b"ajkg\x01", b"ajkg\x02")
    width = _number(fields, "sample_n_bytes", 2 if coding == "pcm" else 1)
    pcm_widths = (2,) if shortened else (1, 2, 3, 4)
    if width not in (pcm_widths if coding == "pcm" else (1,)):
        raise FormatError(f"has {coding} samples of {width} bytes, which segvox does not read")
    byte_format = "01" if shortened or width == 1 else fields.get("sample_byte_format", "")
    if (order := BYTE_ORDERS.get(byte_format)) is None:
        raise FormatError("its SPHERE header gives no byte order: sample_byte_format 01 or 10")
    count, checksum = _number(fields, "sample_count"), _number(fields, "sample_checksum")
    return _Header(size, rate, channels, count, coding, shortened, width, order, checksum)


def _parse_coding(fields: dict[str, str]) -> tuple[str, bool]:
    """Returns the coding of the samples, and whether they are compressed by shorten."""
    byte_format = fields.get("sample_byte_format", "")  # some old files name their coding here
    stated = fields.get("sample_coding", byte_format if byte_format in CODINGS else "")
    if not stated and fields.get("sample_n_bytes") == "1":
        raise FormatError("its SPHERE header has no sample_coding: it may be ulaw, alaw or pcm")
    name, _, compression = (part.strip() for part in stated.lower().partition(","))
    coding, shortened = CODINGS.get(name or "pcm"), compression.startswith("embedded-shorten")
    if "pack" in byte_format:
        stated, coding = byte_format, None
    if coding is None or (compression and not (shortened and coding != "alaw")):
        raise FormatError(
            f"its SPHERE coding is {stated[:60]!r}, which segvox does not read; "
            "expand it with NIST's w_decode"
        )
    return coding, shortened


def _count_samples(file: BinaryIO, header: _Header, path: str) -> int:
    samples = (size_of(file) - header.size) // (header.width * header.channels)
    if header.count is None or header.count in (samples, samples * header.channels):
        return samples
    if samples < header.count and not is_placeholder(header.count / header.rate):
        raise cut_short(samples, header.count)
    warn_once(f"{path}: reading all {samples} samples; its header says {header.count}")
    return samples


def _read_plain(file: BinaryIO, header: _Header, first: int, last: int) -> Iterator[np.ndarray]:
    """Yields the samples as they are stored: code bytes or integers."""
    frame_bytes = header.width * header.channels
    file.seek(header.size + first * frame_bytes)
    for size in piece_sizes(last - first, header.channels):
        if len(data := file.read(size * frame_bytes)) < size * frame_bytes:
            raise FormatError("became shorter while it was read")
        if header.width == 3:
            low_byte = (1, 0) if header.byte_order == "<" else (0, 1)
            stored = np.pad(np.frombuffer(data, np.uint8).reshape(-1, 3), ((0, 0), low_byte))
            values = stored.view(f"{header.byte_order}i4")
        else:
            kind = "i" if header.coding == "pcm" else "u"
            values = np.frombuffer(data, f"{header.byte_order}{kind}{header.width}")
        yield values.reshape(size, header.channels)


def _unshorten(file: BinaryIO, header: _Header) -> Iterator[np.ndarray]:
    from ...kernels import shorten

    file.seek(header.size)
    promised, found, mu_law = header.count or 0, 0, header.coding != "pcm"
    try:
        for piece in shorten.decode(file.read, channels=header.channels, mu_law=mu_law):
            if (found := found + len(piece)) > promised:
                raise FormatError(f"is damaged: it holds more than its {promised} samples")
            yield piece
    except ValueError as error:
        raise FormatError(f"{error}; copy it again") from None
    if promised not in (found, found * header.channels):
        raise cut_short(found, promised)


def _whole(header: _Header, pieces: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    """Passes on all the samples, then compares the sum of the stored ones with the header's."""
    total, checksum = 0, header.checksum if header.coding != "pcm" or header.width == 2 else None
    for piece in pieces:
        total += 0 if checksum is None else int(piece.sum(dtype=np.int16))
        yield _linear(header, piece)
    if checksum is not None and (total - checksum) % 65536:
        raise FormatError(
            f"is damaged: its samples sum to {total % 65536} and its sample_checksum "
            f"is {header.checksum}; copy it again"
        )


def _linear(header: _Header, piece: np.ndarray) -> np.ndarray:
    if header.coding == "pcm":
        return piece
    from ...kernels.companding import expand

    return expand(piece, header.coding)
