"""Codebooks by k-means, or by Linde, Buzo and Gray's splitting (LBG).

Shapes: T frames, K centres, D features. Distortion is the mean squared distance from a frame to
its nearest centre, divided by D.
"""

from dataclasses import dataclass

import numpy as np

from .distances import choose_seeds, cluster_sums, find_nearest

# Seeding reads its frames once for each centre, so it gets no more of them than stay in cache.
SEEDING_FRAMES = 8192
# Passes end when one lowers the distortion by less than this share.
TOLERANCE = 1e-4


@dataclass(frozen=True)
class Codebook:
    centres: np.ndarray  # (K, D) float32
    counts: np.ndarray  # (K,): the frames nearest to each centre, never 0
    distortion: float

    @property
    def shares(self) -> np.ndarray:
        """(K,): each cluster's share of the frames."""
        return self.counts / self.counts.sum()


def nearest(frames: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's nearest centre (the first, of equals) and its squared distance: (T,), (T,)."""
    frames, centres = _checked(frames, "frames"), _checked(centres, "centres")
    if frames.shape[1] != centres.shape[1]:
        raise ValueError(f"frames have {frames.shape[1]} features, centres {centres.shape[1]}")
    return find_nearest(frames, centres)


def kmeans(
    frames: np.ndarray, n_centres: int, *, passes: int = 50, rng: np.random.Generator
) -> Codebook:
    """Seeds by greedy k-means++, then makes up to `passes` of Lloyd's passes.

    There are fewer than `n_centres` centres only if there are fewer distinct frames.
    """
    frames = _checked(frames, "frames")
    if n_centres < 1:
        raise ValueError(f"a codebook needs at least one centre, not {n_centres}")
    n_centres = min(n_centres, len(frames))
    sample, n_sampled = frames, max(SEEDING_FRAMES, 2 * n_centres)
    if len(frames) > n_sampled:
        sample = frames[rng.choice(len(frames), n_sampled, replace=False)]
    seeds = sample[choose_seeds(sample, rng.random((n_centres, 8)))]
    return _refined(_partition(frames, seeds), passes).codebook


def lloyd(frames: np.ndarray, centres: np.ndarray, *, passes: int) -> Codebook:
    """Makes up to `passes` of Lloyd's passes from the given centres. None raises the distortion."""
    nearest(frames[:1], centres)
    start = _partition(_checked(frames, "frames"), _checked(centres, "centres"))
    return _refined(start, passes).codebook


@dataclass(frozen=True)
class _Partition:
    """Frames dealt to their nearest centres, none of which is without one."""

    frames: np.ndarray  # (T, D)
    labels: np.ndarray  # (T,)
    distances: np.ndarray  # (T,), squared
    codebook: Codebook


def _partition(frames: np.ndarray, centres: np.ndarray) -> _Partition:
    """Deals out the frames. A centre that gets none moves to one of the worst-served frames."""
    while True:
        labels, distances = find_nearest(frames, centres)
        counts = np.bincount(labels, minlength=len(centres))
        if counts.all():
            distortion = float(distances.sum(dtype=np.float64)) / frames.size
            return _Partition(frames, labels, distances, Codebook(centres, counts, distortion))
        # Equal frames are equally far off, so frames at different distances are distinct.
        levels, examples = np.unique(distances, return_index=True)
        worst = examples[levels > 0][-np.count_nonzero(counts == 0) :]
        centres = np.concatenate([centres[counts > 0], frames[worst]])


def _refined(partition: _Partition, passes: int) -> _Partition:
    for _ in range(passes):
        before = partition.codebook
        sums = cluster_sums(partition.frames, partition.labels, len(before.centres))
        moved = _partition(partition.frames, (sums / before.counts[:, None]).astype(np.float32))
        gain = before.distortion - moved.codebook.distortion
        if gain > 0:  # at the end, rounding can make a pass a hair worse
            partition = moved
        if gain <= TOLERANCE * before.distortion:
            break
    return partition


def _checked(vectors: np.ndarray, name: str) -> np.ndarray:
    vectors = np.require(vectors, np.float32, ["C", "W"])
    if vectors.ndim != 2 or not vectors.size:
        raise ValueError(f"{name} must be a table with rows and columns, not {vectors.shape}")
    if not -1e15 < vectors.min() <= vectors.max() < 1e15:  # their squares must add up in float32
        raise ValueError(f"{name} must be finite, and within ±1e15")
    return vectors
