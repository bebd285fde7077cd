"""Codebooks by k-means, or by Linde, Buzo and Gray's splitting (LBG).

Shapes: T frames, K centres, D features. Distortion is the mean squared distance from a frame to
its nearest centre, divided by D.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .distances import Frames, checked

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
    return Frames(frames).nearest(checked(centres, "centres"))


def kmeans(
    frames: np.ndarray, n_centres: int, *, passes: int = 50, rng: np.random.Generator
) -> Codebook:
    """Seeds by greedy k-means++, then makes up to `passes` of Lloyd's passes.

    There are fewer than `n_centres` centres only if there are fewer distinct frames.
    """
    data = sample = Frames(frames)
    n_centres = _attainable(n_centres, data)
    if len(frames) > (n_sampled := max(SEEDING_FRAMES, 2 * n_centres)):
        sample = Frames(data.rows[rng.choice(len(frames), n_sampled, replace=False)])
    return _Partition.of(data, sample.seeds(n_centres, rng)).refined(passes).codebook


def lloyd(frames: np.ndarray, centres: np.ndarray, *, passes: int) -> Codebook:
    """Makes up to `passes` of Lloyd's passes from the given centres. None raises the distortion."""
    return _Partition.of(Frames(frames), checked(centres, "centres")).refined(passes).codebook


def _attainable(n_centres: int, data: Frames) -> int:
    if n_centres < 1:
        raise ValueError(f"a codebook needs at least one centre, not {n_centres}")
    return min(n_centres, len(data.rows))


@dataclass(frozen=True)
class _Partition:
    """Frames dealt to their nearest centres, none of which is without one."""

    data: Frames
    labels: np.ndarray  # (T,)
    distances: np.ndarray  # (T,), squared
    codebook: Codebook

    @classmethod
    def of(cls, data: Frames, centres: np.ndarray) -> Self:
        """A centre that gets no frame moves to a badly served one, or goes if there is none."""
        while True:
            labels, distances = data.nearest(centres)
            counts = np.bincount(labels, minlength=len(centres))
            if counts.all():
                distortion = float(distances.sum(dtype=np.float64)) / data.rows.size
                return cls(data, labels, distances, Codebook(centres, counts, distortion))
            # Equal frames are equally far off, so frames at different distances are distinct.
            levels, examples = np.unique(distances, return_index=True)
            worst = examples[levels > 0][-np.count_nonzero(counts == 0) :]
            centres = np.concatenate([centres[counts > 0], data.rows[worst]])

    def refined(self, passes: int) -> Self:
        """After Lloyd's passes, each of which moves every centre to the mean of its frames."""
        partition = self
        for _ in range(passes):
            before = partition.codebook
            sums = self.data.cluster_sums(partition.labels, len(before.centres))
            moved = self.of(self.data, (sums / before.counts[:, None]).astype(np.float32))
            gain = before.distortion - moved.codebook.distortion
            if gain > 0:  # at the end, rounding can make a pass a hair worse
                partition = moved
            if gain <= TOLERANCE * before.distortion:
                break
        return partition
