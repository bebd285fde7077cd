"""Kaldi's tokens, matrices and vectors, binary and text, as archives and models hold them."""

import re
import struct
from typing import BinaryIO

import numpy as np

from .files import MAX_ARRAY_BYTES, FormatError, finite, read_values

BINARY_MARK = b"\0B"
MAX_TOKEN_BYTES = 4096
MAX_COLUMNS = 1 << 16

_PLAIN_TYPES = {"FM": ("<f4", 2), "DM": ("<f8", 2), "FV": ("<f4", 1), "DV": ("<f8", 1)}
_TOKEN = re.compile(rb"\s*([^\x00-\x20]*)(\s?)")


def read_token(file: BinaryIO) -> str:
    """Reads the next word, and the blank after it. Returns "" at the end of the file."""
    start = file.tell()
    text = file.read(MAX_TOKEN_BYTES)
    match = _TOKEN.match(text)
    if not match or not (match[2] or match.end() == len(text) < MAX_TOKEN_BYTES):
        raise FormatError(f"is damaged or not a Kaldi file: there is no name at byte {start}")
    file.seek(start + match.end())
    return match[1].decode(errors="backslashreplace")


def read_binary_mark(file: BinaryIO) -> bool:
    """Tells whether what follows is binary, and moves past the mark if so."""
    start = file.tell()
    if not (binary := file.read(2) == BINARY_MARK):
        file.seek(start)
    return binary


def read_value(file: BinaryIO, binary: bool) -> np.ndarray:
    """Reads a matrix or a vector: float32 if it is stored so or compressed, or else float64."""
    with np.errstate(all="ignore"):
        return finite(_read_binary(file) if binary else _read_text(file))


def binary_value(values: np.ndarray) -> bytes:
    """Encodes a matrix or a vector as binary float32."""
    sizes = b"".join(struct.pack("<bi", 4, size) for size in values.shape)
    return {1: b"FV ", 2: b"FM "}[values.ndim] + sizes + values.astype("<f4").tobytes()


def text_value(values: np.ndarray) -> str:
    rows = "\n  ".join(" ".join(map(repr, row)) for row in np.atleast_2d(values).tolist())
    return f" [ {rows} ]\n" if values.ndim == 1 else f" [\n  {rows} ]\n"


def _read_binary(file: BinaryIO) -> np.ndarray:
    kind = read_token(file)
    if kind in ("CM", "CM2", "CM3"):
        return _read_compressed(file, kind)
    if kind not in _PLAIN_TYPES:
        raise FormatError(f"is damaged, or holds {kind[:20]!r} where a matrix or vector is due")
    dtype, n_axes = _PLAIN_TYPES[kind]
    sizes = read_values(file, "i1,<i4", n_axes).tolist()
    if any(width != 4 for width, _ in sizes):
        raise FormatError("is damaged: a size is not of 4 bytes")
    return read_values(file, dtype, *_checked_shape([size for _, size in sizes]))


def _checked_shape(shape: list[int]) -> list[int]:
    if shape[-1] > MAX_COLUMNS or (shape[-1] == 0 and shape[0] != 0):
        raise FormatError(f"has {shape[-1]} columns, outside the limits 1 to {MAX_COLUMNS}")
    return shape


def _read_compressed(file: BinaryIO, kind: str) -> np.ndarray:
    low, extent = read_values(file, "<f4", 2)
    rows, columns = _checked_shape(read_values(file, "<i4", 2).tolist())
    if kind == "CM3":
        return low + extent / np.float32(255) * read_values(file, "u1", rows, columns)
    if kind == "CM2":
        return low + extent / np.float32(65535) * read_values(file, "<u2", rows, columns)
    # A column's bytes are interpolated between its least value, two quartiles and its greatest.
    quartiles = low + extent / np.float32(65535) * read_values(file, "<u2", columns, 4)
    codes = read_values(file, "u1", columns, rows)
    shares = [np.interp(np.arange(256), [0, 64, 192, 255], knot) for knot in np.eye(4)]
    levels = sum(np.outer(*pair) for pair in zip(quartiles.T, shares, strict=True))
    return np.take_along_axis(np.asarray(levels, np.float32), codes, axis=1).T.copy()


def _read_text(file: BinaryIO) -> np.ndarray:
    """A vector is `[ 1 2 ]` on one line. A matrix has a line for each row."""
    start, parts = file.tell(), [file.read(4096)]
    if not parts[0].lstrip().startswith(b"["):
        raise FormatError(f"is damaged or not a Kaldi file: no matrix or vector at byte {start}")
    while b"]" not in parts[-1]:
        if file.tell() - start > MAX_ARRAY_BYTES:
            raise FormatError(f"holds an array over the limit of {MAX_ARRAY_BYTES} bytes")
        parts.append(file.read(1 << 16))
        if not parts[-1]:
            raise FormatError(f"is cut short: the [ at byte {start} is never closed")
    text = b"".join(parts).partition(b"]")[0]
    file.seek(start + len(text) + 1)
    lines = text.partition(b"[")[2].split(b"\n")
    try:
        rows = [np.array(line.split(), float) for line in lines if line.strip()]
        values = np.stack(rows) if rows else np.empty((0, 0))
    except ValueError:
        raise FormatError(f"the values at byte {start} are not equal rows of numbers") from None
    return values.ravel() if len(lines) == 1 else values
