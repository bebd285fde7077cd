"""HTK files in the forms that segvox reads and does not write."""

import struct

import numpy as np


def htk_file(frames, step, kind=9, *, compressed=False, checksum=False):
    (rows, columns), body, width = frames.shape, frames.astype(">f4").tobytes(), 4
    if compressed:
        body, rows, width, kind = _compressed(frames), rows + 4, 2, kind | 0x400
    if checksum:
        body, kind = body + struct.pack(">H", int.from_bytes(body, "big") % 36897), kind | 0x1000
    return struct.pack(">iihH", rows, round(step * 1e7), width * columns, kind) + body


def _compressed(frames):
    """Spreads each column's range over that of int16."""
    low, high = frames.min(axis=0).astype(float), frames.max(axis=0).astype(float)
    scale = (65534 / np.where(high > low, high - low, 65534)).astype(np.float32)
    offset = (scale * (high + low) / 2).astype(np.float32)
    rows = np.rint(frames.astype(float) * scale - offset).clip(-32767, 32767)
    return np.stack([scale, offset]).astype(">f4").tobytes() + rows.astype(">i2").tobytes()
