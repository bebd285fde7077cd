"""Expands mu-law and A-law code bytes to 16-bit samples."""

from functools import cache

import numpy as np

from .compile.jit import lean_kernel


def expand(codes: np.ndarray, coding: str) -> np.ndarray:
    """Looks the codes up in a kernel, since NumPy's `take` first widens every byte to an index."""
    samples, flat = np.empty(codes.shape, np.int16), codes.astype(np.uint8).ravel()
    _look_up(flat, _expansion(coding), samples.reshape(-1))
    return samples


@lean_kernel
def _look_up(codes: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(codes)):
        out[i] = table[codes[i]]


@cache
def _expansion(coding: str) -> np.ndarray:
    """Returns the 16-bit sample of each code byte, by ITU-T G.711."""
    codes = np.arange(256)
    if coding == "pculaw":  # mu-law with its bits reversed
        codes = np.array([int(f"{code:08b}"[::-1], 2) for code in codes])
    bits = codes ^ (0x55 if coding == "alaw" else 0xFF)
    exponent, mantissa = (bits >> 4) & 7, bits & 15
    if coding == "alaw":
        magnitude = np.where(exponent, (16 * mantissa + 264) << exponent >> 1, 16 * mantissa + 8)
    else:
        magnitude = ((8 * mantissa + 132) << exponent) - 132
    return np.where(codes & 128, magnitude, -magnitude).astype(np.int16)
