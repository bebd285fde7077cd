"""Codebooks by k-means, or by the splitting of Linde, Buzo and Gray (LBG).

Distortion is the mean squared distance from a frame to its nearest centre, per feature. A codebook
has the `n_centres` asked for, unless fewer reach the `distortion` asked for; by default that is 0,
which takes a centre on every distinct frame. Shapes: T frames, K centres, D features.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from .distances import Frames, checked, cluster_sums

SEEDING_FRAMES = 8192  # seeding reads its frames once for each centre, so they must stay in cache
TOLERANCE = 1e-4  # passes end when one lowers the distortion by less than this share
OVERSHOOT = 0.01  # growth may end this share under the distortion asked for
SPLIT_STEP = 0.05  # of the way from a split centre to its farthest frame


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


def lloyd(frames: np.ndarray, centres: np.ndarray, *, passes: int) -> Codebook:
    """Makes up to `passes` of Lloyd's passes from the given centres. None raises the distortion."""
    return _Partition.of(Frames(frames), checked(centres, "centres")).refined(passes).codebook


def kmeans(
    frames: np.ndarray,
    n_centres: int,
    *,
    distortion: float = 0.0,
    passes: int = 50,
    rng: np.random.Generator,
) -> Codebook:
    """Seeds by greedy k-means++, then makes up to `passes` of Lloyd's passes."""
    data = Frames(frames)
    n_centres = _attainable(n_centres, data)
    if not distortion:
        return _Partition.of(data, _seeds(data, n_centres, rng)).refined(passes).codebook

    def add_seeds(partition: _Partition, n_more: int) -> np.ndarray:
        seeds = _seeds(data, n_more, rng, partition.distances)
        return np.concatenate([partition.codebook.centres, seeds])

    return _grow(data, add_seeds, n_centres, distortion, passes)


def lbg(
    frames: np.ndarray, n_centres: int, *, distortion: float = 0.0, passes: int = 50
) -> Codebook:
    """Starts from the mean, and splits clusters, with up to `passes` passes after each round."""
    data = Frames(frames)
    return _grow(data, _split_worst, _attainable(n_centres, data), distortion, passes)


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
        n_wanted = len(centres)
        while True:
            labels, distances = data.nearest(centres)
            counts = np.bincount(labels, minlength=len(centres))
            n_used = np.count_nonzero(counts)
            if n_used == n_wanted or (n_used == len(centres) and not distances.any()):
                distortion = float(distances.sum(dtype=np.float64)) / data.rows.size
                return cls(data, labels, distances, Codebook(centres, counts, distortion))
            # Equal frames are equally far off, so frames at different distances are distinct.
            levels, examples = np.unique(distances, return_index=True)
            worst = examples[levels > 0][n_used - n_wanted :]
            centres = np.concatenate([centres[counts > 0], data.rows[worst]])

    def refined(self, passes: int) -> Self:
        """After Lloyd's passes, each of which moves every centre to the mean of its frames."""
        partition = self
        for _ in range(passes):
            before = partition.codebook
            sums = cluster_sums(self.data.rows, partition.labels, len(before.centres))
            moved = self.of(self.data, (sums / before.counts[:, None]).astype(np.float32))
            gain = before.distortion - moved.codebook.distortion
            if gain > 0:  # at the end, rounding can make a pass a hair worse
                partition = moved
            if gain <= TOLERANCE * before.distortion:
                break
        return partition


def _attainable(n_centres: int, data: Frames) -> int:
    if n_centres < 1:
        raise ValueError(f"a codebook needs at least one centre, not {n_centres}")
    return min(n_centres, len(data.rows))


def _seeds(
    data: Frames, n_seeds: int, rng: np.random.Generator, distances: np.ndarray | None = None
) -> np.ndarray:
    if len(data.rows) > (n_sampled := max(SEEDING_FRAMES, 2 * n_seeds)):
        sample = rng.choice(len(data.rows), n_sampled, replace=False)
        data, distances = (
            Frames(data.rows[sample]),
            None if distances is None else distances[sample],
        )
    return data.seeds(n_seeds, rng, distances)


def _split_worst(partition: _Partition, n_more: int) -> np.ndarray:
    """The centres, with those of the `n_more` clusters that hold the most distortion doubled."""
    codebook, labels, distances = partition.codebook, partition.labels, partition.distances
    worst = np.argsort(-np.bincount(labels, distances), kind="stable")[:n_more]
    farthest = np.lexsort((distances, labels))[codebook.counts.cumsum()[worst] - 1]
    steps = SPLIT_STEP * (partition.data.rows[farthest] - codebook.centres[worst])
    centres = np.concatenate([codebook.centres, codebook.centres[worst] + steps])
    centres[worst] -= steps
    return centres


def _grow(
    data: Frames,
    enlarge: Callable[[_Partition, int], np.ndarray],
    n_centres: int,
    distortion: float,
    passes: int,
) -> Codebook:
    """Doubles the codebook; a round that would overshoot the distortion is redone with fewer."""
    mean = data.rows.mean(axis=0, dtype=np.float64, keepdims=True)
    partition, n_more = _Partition.of(data, mean.astype(np.float32)), n_centres
    while partition.codebook.distortion > distortion:
        size = len(partition.codebook.centres)
        if not (n_new := min(n_more, size, n_centres - size)):
            break
        grown = _Partition.of(data, enlarge(partition, n_new)).refined(passes)
        if n_new > 1 and grown.codebook.distortion < (1 - OVERSHOOT) * distortion:
            n_more = n_new // 2
        else:
            partition = grown
    return partition.codebook
