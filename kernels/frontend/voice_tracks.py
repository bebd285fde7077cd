"""Finds the channel to use where several hold only one voice track between them."""

from collections.abc import Iterable

import numpy as np

VOICE_RATE = 8000
SILENT_POWER = 1e-4  # of a channel's loudest 20 ms, against the loudest channel's
SAME_CORRELATION = 0.98  # lossy codecs give each copy its own noise


def only_voice(chunks: Iterable[np.ndarray]) -> int | None:
    """The channel, from 0, of which all others are copies or silent. Chunks are at VOICE_RATE."""
    products, peaks = np.zeros((1, 1)), np.zeros(1)
    for chunk in chunks:
        frames = np.pad(chunk, ((0, -len(chunk) % 160), (0, 0)), "edge").astype(float)
        frames = frames.reshape(-1, 160, chunk.shape[1])
        frames -= frames.mean(1, keepdims=True)
        products = products + np.tensordot(frames, frames, ((0, 1), (0, 1)))
        peaks = np.maximum(peaks, np.square(frames).sum(1).max(0))
    best, sizes = int(np.argmax(peaks >= peaks.max() / 2)), np.sqrt(products.diagonal())
    is_copy = np.abs(products[best]) >= SAME_CORRELATION * sizes * sizes[best]
    return best if np.all(is_copy | (peaks <= SILENT_POWER * peaks[best])) else None
