"""Checks what goes into the mixture kernels, which check nothing themselves, and what comes out."""

import numpy as np

from ..states import NoPathError, States
from .tables import BITS_PER_NAT, IMPOSSIBLE


def check_states(states: States) -> None:
    shape = states.midpoints.shape
    shapes = {name: np.shape(values) for name, values in vars(states).items()}
    fitting = states.slopes.shape == states.variances.shape == shape
    if not fitting or not states.weights.shape == states.durations.shape[:-1] == shape[:1]:
        raise ValueError(f"the states' shapes disagree: {shapes}")
    for name, values in vars(states).items():
        if not np.isfinite(values).all():
            raise ValueError(f"the states' {name} are not all finite")
    if not (states.variances > 0).all():
        raise ValueError(f"a variance is {states.variances.min()}: floor them above 0")
    if not states.weights.sum() > 0 or states.weights.min() < 0 or states.durations.min() < 0:
        raise ValueError("weights and durations must be probabilities, and some weight above 0")


def checked_frames(frames: np.ndarray, states: States) -> np.ndarray:
    """Returns the frames as the one type of array that the kernels are compiled for."""
    frames = np.require(frames, np.float32, ["C", "W", "E"])
    if frames.shape[1:] != (states.n_features,):
        raise ValueError(f"frames have shape {frames.shape}, not (T, {states.n_features})")
    return frames


def checked_nats(bits: float, frames: np.ndarray) -> float:
    """Converts a kernel's score to nats. Frames that are not finite make every path impossible."""
    if IMPOSSIBLE / 2 < bits < -IMPOSSIBLE:
        return float(bits) / BITS_PER_NAT
    if len(bad := np.flatnonzero(~np.isfinite(frames).all(axis=1))):
        raise ValueError(f"frame {bad[0]} of {len(frames)} is not finite")
    raise NoPathError(
        f"no path through the states emits these {len(frames)} frames: give single frames a"
        " probability above 0, and use the features that the states were trained on"
    )
