"""Trains GMMs on frames held in memory, such as one speaker's, from clusters or by splitting."""

import numpy as np

from .distances import cluster_sums
from .estimation import SMALLEST_VARIANCE, Floors, Parameter, estimate, split_heaviest
from .mixture import Mixture
from .states import Search, States

GAUSSIAN: frozenset[Parameter] = frozenset(("midpoints", "variances", "weights"))
ALL_COMPONENTS = Search(paths="forward-backward")


def floors_for(frames: np.ndarray, variance_floor: float) -> Floors:
    """Holds variances at or above a share of the frames' own."""
    variances = variance_floor * frames.var(axis=0, dtype=np.float64)
    return Floors(variance=np.maximum(variances, SMALLEST_VARIANCE))


def from_clusters(frames: np.ndarray, labels: np.ndarray, floors: Floors) -> States:
    """Fits a Gaussian to each cluster of frames (T, D). Their labels (T,) use all of 0..K-1."""
    counts = np.bincount(labels)[:, None]
    means = cluster_sums(frames, labels, len(counts)) / counts
    variances = cluster_sums((frames - means[labels]) ** 2, labels, len(counts)) / counts
    return States.gaussians(
        means, np.maximum(variances, floors.variance), counts[:, 0] / len(frames)
    )


def refine(frames: np.ndarray, states: States, floors: Floors, *, passes: int) -> States:
    """Makes passes of EM."""
    for _ in range(passes):
        statistics = Mixture(states, ALL_COMPONENTS).statistics(frames)
        states = estimate(states, statistics, GAUSSIAN, floors)
    return states


def by_splitting(frames: np.ndarray, n_components: int, floors: Floors, *, passes: int) -> States:
    """Grows from one Gaussian by halving the heaviest, with `passes` of EM after each split."""
    states = from_clusters(frames, np.zeros(len(frames), np.int32), floors)
    for size in range(2, n_components + 1):
        states = refine(frames, split_heaviest(states, size), floors, passes=passes)
    return states
