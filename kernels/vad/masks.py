"""Masks over frames, and the stretches of time that they stand for."""

from typing import Any

import numpy as np

from ..compile.jit import lean_kernel


def runs(mask: np.ndarray) -> np.ndarray:
    """The first frame of each run of true values, and the frame after its last: (runs, 2)."""
    padded = np.zeros(len(mask) + 2, bool)
    padded[1:-1] = mask
    return (padded[1:] != padded[:-1]).nonzero()[0].reshape(-1, 2)


def mask_of(bounds: np.ndarray, n_frames: int) -> np.ndarray:
    """The frames that lie in any of these runs. It undoes `runs`."""
    mask = np.zeros(n_frames, bool)
    for first, after in bounds.tolist():
        mask[first:after] = True
    return mask


def moving_sum(values: np.ndarray, reach: int) -> np.ndarray:
    """Each frame's value added to those of `reach` frames on either side."""
    if not len(values):
        return values
    return np.convolve(values, np.ones(2 * reach + 1, np.float32))[reach : reach + len(values)]


def widened(mask: np.ndarray, reach: int) -> np.ndarray:
    return moving_sum(mask, reach) > 0


def frames_within(stretches: np.ndarray, n_frames: int, shift: float, window: float) -> np.ndarray:
    """Which frames have their middle in one of the stretches (N, 2). All times are in seconds."""
    mask = np.zeros(n_frames, bool)
    _mark(np.array(stretches, float, order="C"), shift, window, mask)
    return mask


@lean_kernel
def _mark(stretches: np.ndarray, shift: float, window: float, mask: np.ndarray) -> None:
    for i in range(len(stretches)):
        first = np.ceil((stretches[i, 0] - window / 2) / shift - 1e-6)
        after = np.ceil((stretches[i, 1] - window / 2) / shift - 1e-6)
        if first < len(mask) and after > 0:
            for frame in range(np.uint64(max(first, 0.0)), np.uint64(min(after, len(mask)))):
                mask[frame] = True


def edge_times(frames: Any, shift: float, window: float) -> Any:
    """The time at which each frame begins. It stands for the `shift` around its window's middle."""
    return frames * shift + (window - shift) / 2


def stretches_of(mask: np.ndarray, shift: float, window: float, shortest: int = 1) -> np.ndarray:
    """The start and end (N, 2), in seconds, of each run of at least `shortest` frames.

    It undoes `frames_within`.
    """
    found = runs(mask)
    found = found[found[:, 1] - found[:, 0] >= shortest]
    return edge_times(found, shift, window).round(4)
