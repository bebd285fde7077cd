"""Orders states so that those of one panel are alike, and most frames then need few panels."""

import numpy as np

from ..compile.simd import PANEL, padded
from ..states import States

N_ITERATIONS = 3  # towards the main axis, which need only be rough


def alike_together(states: States) -> np.ndarray:
    """Returns a permutation (S,) of the states."""
    points = states.midpoints / np.sqrt(states.variances.mean(axis=0))
    return _halve(points, np.arange(len(points)))


def _halve(points: np.ndarray, members: np.ndarray) -> np.ndarray:
    if len(members) <= PANEL:
        return members
    centred = points[members] - points[members].mean(axis=0)
    along = np.einsum("ik,ik->i", centred, centred)
    for _ in range(N_ITERATIONS):  # einsum, since the bits of BLAS depend on its threads
        along = np.einsum("ik,k->i", centred, np.einsum("i,ik->k", along, centred))
    ordered, half = members[np.argsort(along, kind="stable")], padded(len(members) // 2, PANEL)
    return np.concatenate([_halve(points, ordered[:half]), _halve(points, ordered[half:])])
