"""Trains codebooks by k-means, or by the splitting of Linde, Buzo and Gray (LBG).

Distortion is the mean squared distance from a frame to its nearest centre, per feature. A codebook
has the `n_centres` asked for, unless fewer reach the `distortion` asked for; by default that is 0,
which takes a centre on every distinct frame. Shapes: T frames, K centres, D features.
Frames are used as float32. Empty arrays and values that are not finite raise a ValueError.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from .distances import TiledFrames, checked, cluster_sums

SEEDING_FRAMES = 8192  # seeding reads its frames once for each centre, so they must stay in cache
TOLERANCE = 1e-4  # passes end when one lowers the distortion by less than this share
OVERSHOOT = 0.01  # growth may end this share under the distortion asked for
SPLIT_STEP = 0.05  # of the way from a split centre to its farthest frame


@dataclass(frozen=True)
class Codebook:
    """The centres of K clusters, and how well they stand for the frames that they were trained on.

    Attributes:
        centres: The code vectors, (K, D) float32.
        counts: The number of frames nearest to each centre, (K,). None is 0.
        distortion: The mean squared distance from a frame to its nearest centre, per feature.
    """

    centres: np.ndarray
    counts: np.ndarray
    distortion: float

    @property
    def shares(self) -> np.ndarray:
        """Each cluster's share (K,) of the frames."""
        return self.counts / self.counts.sum()


def nearest(frames: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Finds each frame's nearest centre, or the first of several that are equally near.

    Args:
        frames: The vectors to quantise, (T, D).
        centres: The code vectors, (K, D).

    Returns:
        The centres' indices, (T,) int32, and the squared distances to them, (T,) float32.

    Example:
        >>> labels, distances = nearest(np.array([[1.0], [8.0]]), np.array([[10.0], [0.0]]))
        >>> labels.tolist(), distances.tolist()
        ([1, 0], [1.0, 4.0])
    """
    return TiledFrames(frames).nearest(checked(centres, "centres"))


def lloyd(frames: np.ndarray, centres: np.ndarray, *, passes: int) -> Codebook:
    """Improves the given centres by Lloyd's algorithm, no pass of which raises the distortion.

    Args:
        frames: The training vectors, (T, D).
        centres: The centres to start from, (K, D).
        passes: The most passes to make. They end sooner once the distortion stops falling.

    Returns:
        A codebook of K centres, or fewer if there are fewer distinct frames.

    Example:
        >>> frames = np.array([[0.0], [2.0], [10.0], [12.0]])
        >>> lloyd(frames, np.array([[0.0], [2.0]]), passes=10).centres.tolist()
        [[1.0], [11.0]]
    """
    return _Partition.of(TiledFrames(frames), checked(centres, "centres")).refined(passes).codebook


def kmeans(
    frames: np.ndarray,
    n_centres: int,
    *,
    distortion: float = 0.0,
    passes: int = 50,
    rng: np.random.Generator,
) -> Codebook:
    """Trains a codebook by Lloyd's algorithm, from centres that greedy k-means++ chooses.

    Args:
        frames: The training vectors, (T, D).
        n_centres: The most centres that the codebook may have.
        distortion: If this is above 0, the codebook grows only until its distortion is this low.
        passes: The most passes of Lloyd's algorithm at each size of the codebook.
        rng: The random generator from which the first centres are drawn.

    Returns:
        A codebook of `n_centres`, or fewer if fewer reach `distortion`.

    Example:
        >>> frames = np.array([[0.0], [2.0], [10.0], [12.0]])
        >>> codebook = kmeans(frames, 2, rng=np.random.default_rng(0))
        >>> sorted(codebook.centres.tolist()), codebook.distortion
        ([[1.0], [11.0]], 1.0)
    """
    data = TiledFrames(frames)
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
    """Trains a codebook by splitting clusters, starting from the mean. Nothing in it is random.

    Args:
        frames: The training vectors, (T, D).
        n_centres: The most centres that the codebook may have. It need not be a power of 2.
        distortion: If this is above 0, the codebook grows only until its distortion is this low.
        passes: The most passes of Lloyd's algorithm after each round of splits.

    Returns:
        A codebook of `n_centres`, or fewer if fewer reach `distortion`.

    Example:
        >>> frames = np.array([[0.0], [2.0], [10.0], [12.0]])
        >>> lbg(frames, 4, distortion=1.0).counts.tolist()
        [2, 2]
    """
    data = TiledFrames(frames)
    return _grow(data, _split_worst, _attainable(n_centres, data), distortion, passes)


@dataclass(frozen=True)
class _Partition:
    """Frames dealt to their nearest centres, none of which is without one."""

    data: TiledFrames
    labels: np.ndarray  # (T,)
    distances: np.ndarray  # (T,), squared
    codebook: Codebook

    @classmethod
    def of(cls, data: TiledFrames, centres: np.ndarray) -> Self:
        """Assigns the frames. An unused centre moves to a distant frame, or goes if none is."""
        n_wanted = len(centres)
        while True:
            labels, distances = data.nearest(centres)
            counts = np.bincount(labels, minlength=len(centres))
            n_used = np.count_nonzero(counts)
            if n_used == n_wanted or (n_used == len(centres) and not distances.any()):
                distortion = float(distances.sum(dtype=np.float64)) / data.rows.size
                return cls(data, labels, distances, Codebook(centres, counts, distortion))
            # Equal frames are equally far off, so frames at different distances are distinct.
            values, examples = np.unique(distances, return_index=True)
            worst = examples[values > 0][n_used - n_wanted :]
            centres = np.concatenate([centres[counts > 0], data.rows[worst]])

    def refined(self, passes: int) -> Self:
        """Makes Lloyd's passes, each of which moves every centre to the mean of its frames."""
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


def _attainable(n_centres: int, data: TiledFrames) -> int:
    if n_centres < 1:
        raise ValueError(f"a codebook needs at least one centre, not {n_centres}")
    return min(n_centres, len(data.rows))


def _seeds(
    data: TiledFrames, n_seeds: int, rng: np.random.Generator, distances: np.ndarray | None = None
) -> np.ndarray:
    if len(data.rows) > (n_sampled := max(SEEDING_FRAMES, 2 * n_seeds)):
        sample = rng.choice(len(data.rows), n_sampled, replace=False)
        data = TiledFrames(data.rows[sample])
        distances = None if distances is None else distances[sample]
    return data.seeds(n_seeds, rng, distances)


def _split_worst(partition: _Partition, n_more: int) -> np.ndarray:
    """Returns the centres, with those of the `n_more` clusters of most distortion split in two."""
    codebook, labels, distances = partition.codebook, partition.labels, partition.distances
    worst = np.argsort(-np.bincount(labels, distances), kind="stable")[:n_more]
    farthest = np.lexsort((distances, labels))[codebook.counts.cumsum()[worst] - 1]
    steps = SPLIT_STEP * (partition.data.rows[farthest] - codebook.centres[worst])
    centres = np.concatenate([codebook.centres, codebook.centres[worst] + steps])
    centres[worst] -= steps
    return centres


def _grow(
    data: TiledFrames,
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
