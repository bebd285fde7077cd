"""How high the frequencies of a recording reach."""

from collections.abc import Sequence

import numpy as np

FRAME = 256  # samples
FLOOR_DB = 40  # below the strongest frequency, where the band is taken to end


def upper_edge(chunks: Sequence[np.ndarray], rate: int) -> float:
    """The highest frequency, in Hz, at which the long-term spectrum is above the floor."""
    window, powers = np.blackman(FRAME).astype(np.float32), np.zeros(FRAME // 2 + 1)
    for chunk in chunks:
        frames = chunk[: len(chunk) // FRAME * FRAME].reshape(-1, FRAME)
        # The difference of neighbours takes out the fall of a voice's spectrum, and any hum.
        frames = np.diff(frames, prepend=frames[:, :1]) * window
        powers += (np.abs(np.fft.rfft(frames, norm="ortho")) ** 2).sum(axis=0)
    return float(np.flatnonzero(powers >= powers.max() * 10 ** (-FLOOR_DB / 10))[-1] * rate / FRAME)
