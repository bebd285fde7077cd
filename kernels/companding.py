"""Expands mu-law and A-law code bytes to 16-bit samples, by ITU-T G.711."""

import numpy as np

from .compile.jit import lean_helper, lean_kernel


def expand(codes: np.ndarray, coding: str) -> np.ndarray:
    """Computes each sample, which vectorises where looking it up in a table would not."""
    samples, flat = np.empty(codes.shape, np.int16), codes.astype(np.uint8, copy=False).ravel()
    if coding == "pculaw":  # mu-law with its bits reversed
        flat = np.packbits(np.unpackbits(flat), bitorder="little")
    flat.flags.writeable = False  # the kernel's one signature
    _expand(flat, coding == "alaw", samples.reshape(-1))
    return samples


@lean_helper
def _magnitude(code: int, is_alaw: bool) -> int:
    bits = code ^ (0x55 if is_alaw else 0xFF)
    exponent, mantissa = (bits >> 4) & 7, bits & 15
    if is_alaw:
        return (8 * mantissa + 132) << exponent if exponent else 16 * mantissa + 8
    return ((8 * mantissa + 132) << exponent) - 132


@lean_kernel
def _expand(codes: np.ndarray, is_alaw: bool, samples: np.ndarray) -> None:
    for i in range(len(codes)):
        magnitude = _magnitude(codes[i], is_alaw)
        samples[i] = magnitude if codes[i] & 128 else -magnitude
