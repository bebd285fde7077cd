"""What the speech detector hears: a spectrum every 20 ms, in a form that ignores the gain."""

import numpy as np

from ..compile.jit import lean_kernel
from ..compile.simd import broadcast, fma, load, log, no_unrolling, padded, store
from ..compile.simd_types import LANES
from ..compile.transposing import transpose
from ..frontend.analysis import Analysis

# The telephone band, whatever the audio's rate. The window is long enough to resolve harmonics,
# which stand still in music and glide in speech.
ANALYSIS = Analysis(rate=8000, window=32, shift=20, filters=32, low=60, high=3900)
N_INPUTS = ANALYSIS.filters + 1
INPUT_PITCH = padded(N_INPUTS)

NEIGHBOURS = 25  # frames on each side, against which a frame's energy is measured
SHAPE_FLOOR = np.float32(1e-5)  # of a frame's energy
LEVEL_FLOOR = np.float32(1e-6)  # of its neighbours' mean energy
SILENCE = np.float32(1e-12)  # far under the energy of the faintest 32-bit sample that matters


def network_inputs(powers: np.ndarray, margin: int = 0) -> np.ndarray:
    """From the filters' outputs (filters, T) to float32 (T + 2 margin, INPUT_PITCH), each about ±1.

    The columns are the logarithms of each filter's share of the frame's energy, then that of the
    energy against its neighbours', and then zeros. The margins are silence.
    """
    n_frames = powers.shape[1] + 2 * margin
    extended = np.zeros((len(powers), padded(n_frames)), np.float32)
    extended[:, margin : n_frames - margin] = powers
    energy = np.zeros(padded(n_frames) + 2 * NEIGHBOURS, np.float32)
    inputs = np.empty((padded(n_frames), INPUT_PITCH), np.float32)
    _make_inputs(extended, n_frames, energy, np.zeros((INPUT_PITCH, LANES), np.float32), inputs)
    return inputs[:n_frames]


@lean_kernel
def _make_inputs(
    powers: np.ndarray, n_frames: int, energy: np.ndarray, block: np.ndarray, inputs: np.ndarray
) -> None:
    no_unrolling()
    n_filters, pitch = powers.shape
    for t in range(0, n_frames, LANES):
        total = broadcast(0)
        for j in range(n_filters):
            total += load(powers, j * pitch + t)
        store(energy, NEIGHBOURS + t, total + SILENCE)
    for t in range(n_frames, pitch):
        energy[NEIGHBOURS + t] = 0
    for t in range(0, n_frames, LANES):
        own, around = load(energy, NEIGHBOURS + t), broadcast(0)
        inverse = 1 / own
        for j in range(n_filters):
            share = fma(load(powers, j * pitch + t), inverse, SHAPE_FLOOR)
            store(block, j * LANES, (log(share) + 5) * 0.4)
        for i in range(2 * NEIGHBOURS + 1):
            around += load(energy, t + i)
        level = own / (around / (2 * NEIGHBOURS + 1))
        store(block, n_filters * LANES, log(level + LEVEL_FLOOR) * 0.4)
        for k in range(0, INPUT_PITCH, LANES):
            transpose(block, k * LANES, LANES, inputs, t * INPUT_PITCH + k, INPUT_PITCH)
