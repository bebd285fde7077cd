"""What the speech detector hears: a spectrum every 20 ms, in a form that ignores the gain."""

import numpy as np

from ..frontend.analysis import Analysis
from .masks import moving_sum

# The telephone band, whatever the audio's rate. The window is long enough to resolve harmonics,
# which stand still in music and glide in speech.
ANALYSIS = Analysis(rate=8000, window=32, shift=20, filters=32, low=60, high=3900)
N_INPUTS = ANALYSIS.filters + 1

NEIGHBOURS = 25  # frames on each side, against which a frame's energy is measured
SHAPE_FLOOR = np.float32(1e-5)  # of a frame's energy
LEVEL_FLOOR = np.float32(1e-6)  # of its neighbours' mean energy
SILENCE = np.float32(1e-12)  # far under the energy of the faintest 32-bit sample that matters


def network_inputs(powers: np.ndarray) -> np.ndarray:
    """From the filters' outputs (filters, T) to float32 (N_INPUTS, T), each about ±1.

    The rows are the logarithms of each filter's share of the frame's energy, and last of that
    energy against its neighbours'.
    """
    energy = powers.sum(axis=0) + SILENCE
    around = moving_sum(energy, NEIGHBOURS) / (2 * NEIGHBOURS + 1)
    inputs = np.empty((N_INPUTS, len(energy)), np.float32)
    np.multiply(powers, 1 / energy, out=inputs[:-1])
    inputs[:-1] += SHAPE_FLOOR
    inputs[-1] = energy / around + LEVEL_FLOOR
    np.log(inputs, out=inputs)
    inputs[:-1] += 5
    inputs *= np.float32(0.4)
    return inputs
