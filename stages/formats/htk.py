"""HTK parameter files, plain or compressed, with or without a checksum."""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ...cluster.errors import InputError
from .files import FormatError, finite, opened, read_values, size_of
from .output import created

USER = 9  # the kind for features that HTK did not make
COMPRESSED, CHECKSUMMED, QUANTISED = 0x400, 0x1000, 0x4000
LAST_BASE_KIND = 11
INTEGER_KINDS = {0: "WAVEFORM", 5: "IREFC", 10: "DISCRETE"}
MAX_COLUMNS = 8191

_HEADER = struct.Struct(">iihH")  # frames, step in 100 ns, bytes in a frame, kind
_SCALE_ROWS = 4  # a compressed file counts its two float32 vectors as rows of int16


@dataclass(frozen=True)
class HtkFeatures:
    frames: np.ndarray  # (frames, columns), float32
    step: float  # seconds from one frame to the next
    kind: int = USER  # HTK's code for what the columns are


def read_htk(path: str) -> HtkFeatures:
    with opened(path) as file:
        rows, step, row_bytes, kind = _read_header(file)
        if kind & CHECKSUMMED:
            body = read_values(file, "u1", rows * row_bytes).tobytes()
            if file.read(2) != _checksum(body):
                raise FormatError("is damaged: its HTK checksum is wrong; copy it again")
            file.seek(_HEADER.size)
        if kind & COMPRESSED:
            scale, offset = read_values(file, ">f4", 2, row_bytes // 2)
            with np.errstate(all="ignore"):
                frames = (read_values(file, ">i2", rows - _SCALE_ROWS, len(scale)) + offset) / scale
        else:
            frames = read_values(file, ">f4", rows, row_bytes // 4).astype(np.float32)
        return HtkFeatures(finite(frames), step / 1e7, kind & ~(COMPRESSED | CHECKSUMMED))


def holds_features(file: BinaryIO) -> bool:
    file.seek(0)
    try:
        return bool(_read_header(file))
    except FormatError:
        return False


def write_htk(path: Path, features: HtkFeatures) -> None:
    rows, columns = features.frames.shape
    if columns > MAX_COLUMNS:
        raise InputError(f"{path}: HTK files hold at most {MAX_COLUMNS} columns, not {columns}")
    with created(path) as file:
        file.write(_HEADER.pack(rows, round(features.step * 1e7), 4 * columns, features.kind))
        file.write(features.frames.astype(">f4").tobytes())


def _read_header(file: BinaryIO) -> tuple[int, int, int, int]:
    """Reads the header, which must agree with the file's size since HTK has no signature."""
    head = file.read(_HEADER.size).ljust(_HEADER.size, b"\0")
    rows, step, row_bytes, kind = _HEADER.unpack(head)
    if min(step, row_bytes) <= 0 or rows < 0 or kind & 63 > LAST_BASE_KIND:
        raise FormatError("does not begin with a big-endian HTK header")
    promised = _HEADER.size + rows * row_bytes + (2 if kind & CHECKSUMMED else 0)
    if (size := size_of(file)) != promised:
        raise FormatError(
            f"is cut short, damaged or not an HTK file: it has {size} bytes "
            f"and its header promises {promised}"
        )
    if name := "_V" if kind & QUANTISED else INTEGER_KINDS.get(kind & 63):
        raise FormatError(f"is of HTK's kind {name}, and segvox reads only real-valued features")
    if row_bytes % (2 if kind & COMPRESSED else 4):
        raise FormatError(f"is damaged: a frame cannot have {row_bytes} bytes")
    return rows, step, row_bytes, kind


def _checksum(body: bytes) -> bytes:
    return (int.from_bytes(body, "big") % 36897).to_bytes(2, "big")
