"""The loops of k-means: squared distances from many frames to a few centres at a time.

Each lane of a panel holds one frame of a tile, so finding a minimum needs no work across lanes.
Differences are squared as they are, not expanded into a matrix product: nothing cancels when
features lie far from zero, equal vectors are at distance 0, and a frame's result is the same
whatever frames go with it. Shapes: T frames, K centres, D features.
"""

import numpy as np

from .compile.jit import helper, kernel
from .compile.simd import (
    PANEL,
    Vector,
    aligned,
    fma,
    load_panel,
    load_scalar,
    minimum,
    padded,
    reduce_sum,
    select,
    store,
    zero_panel,
)

CANDIDATES = 8  # for each seed; a multiple of four
LARGEST_VALUE = 1e12
_UNSERVED = 1e30  # above any squared distance, yet sums of it stay finite


def checked(vectors: np.ndarray, name: str) -> np.ndarray:
    """Checks the rows, and returns them as the type of array that the kernels need."""
    vectors = np.require(vectors, np.float32, ["C", "W"])
    if vectors.ndim != 2 or not vectors.size:
        raise ValueError(f"{name} must have rows and columns, but have shape {vectors.shape}")
    if not -LARGEST_VALUE < vectors.min() <= vectors.max() < LARGEST_VALUE:
        raise ValueError(f"{name} must be finite, and within ±{LARGEST_VALUE:g}")
    return vectors


class TiledFrames:
    """Frames that are laid out in tiles once, for many searches."""

    def __init__(self, frames: np.ndarray) -> None:
        self.rows = checked(frames, "frames")
        n_frames, n_features = self.rows.shape
        self._tiles = aligned((padded(n_frames, PANEL) // PANEL, n_features, PANEL))
        n_whole, n_left = divmod(n_frames, PANEL)
        whole, left = self.rows[: n_frames - n_left], self.rows[n_frames - n_left :]
        self._tiles[:n_whole] = whole.reshape(n_whole, PANEL, n_features).mT
        self._tiles[n_whole:, :, :n_left] = left.T

    def nearest(self, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns each frame's nearest centre and squared distance. Centres must be `checked`."""
        n_frames, n_features = self.rows.shape
        if centres.shape[1] != n_features:
            raise ValueError(f"frames have {n_features} features, centres {centres.shape[1]}")
        labels, distances = np.empty((2, len(self._tiles) * PANEL), np.float32)
        _find_nearest(self._tiles, centres, labels, distances)
        return labels[:n_frames].astype(np.int32), distances[:n_frames]

    def seeds(
        self, n_centres: int, rng: np.random.Generator, distances: np.ndarray | None = None
    ) -> np.ndarray:
        """Chooses frames (K, D) by greedy k-means++, each the best of several that were drawn.

        `distances` (T,) are the squared distances to the centres that there are already.
        """
        closest = aligned((1 + CANDIDATES, len(self._tiles) * PANEL))
        closest[0, : len(self.rows)] = _UNSERVED if distances is None else distances
        drawn, chosen = np.empty(CANDIDATES, np.int64), np.empty(n_centres, np.int64)
        draws, total = rng.random((n_centres, CANDIDATES)), closest.sum(dtype=np.float64)
        _choose_seeds(self._tiles, self.rows, draws, closest, total, drawn, chosen)
        return self.rows[chosen]


def cluster_sums(rows: np.ndarray, labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """Returns the sum (K, D) in float64 of the rows (T, D) with each label, from 0 to K - 1."""
    sums = np.zeros((n_clusters, rows.shape[1]))
    rows, labels = np.require(rows, np.float32, ["C", "W"]), labels.astype(np.int32, copy=False)
    _add_to_clusters(rows, labels, sums)
    return sums


@helper
def _distances(
    tiles: np.ndarray, tile: int, centres: np.ndarray, rows: tuple[int, int, int, int]
) -> tuple[Vector, Vector, Vector, Vector]:
    """Measures a tile's frames against four rows of `centres`, which just fits the registers."""
    n_features = tiles.shape[1]
    a = b = c = d = zero_panel()
    for k in range(n_features):
        values = load_panel(tiles, (tile * n_features + k) * PANEL)
        gap = values - load_scalar(centres, rows[0] * n_features + k)
        a = fma(gap, gap, a)
        gap = values - load_scalar(centres, rows[1] * n_features + k)
        b = fma(gap, gap, b)
        gap = values - load_scalar(centres, rows[2] * n_features + k)
        c = fma(gap, gap, c)
        gap = values - load_scalar(centres, rows[3] * n_features + k)
        d = fma(gap, gap, d)
    return a, b, c, d


@kernel
def _find_nearest(
    tiles: np.ndarray, centres: np.ndarray, labels: np.ndarray, distances: np.ndarray
) -> None:
    last = len(centres) - 1
    for tile in range(len(tiles)):
        least, label = zero_panel() + _UNSERVED, zero_panel()
        for first in range(0, len(centres), 4):
            rows = first, min(first + 1, last), min(first + 2, last), min(first + 3, last)
            found = _distances(tiles, tile, centres, rows)
            for i in range(4):
                label = select(found[i] < least, first + i, label)
                least = minimum(found[i], least)
        store(labels, tile * PANEL, label)
        store(distances, tile * PANEL, least)


@kernel
def _add_to_clusters(frames: np.ndarray, labels: np.ndarray, sums: np.ndarray) -> None:
    for t in range(len(frames)):
        label = labels[t]
        for k in range(frames.shape[1]):
            sums[label, k] += frames[t, k]


@helper
def _frame_at(weights: np.ndarray, target: float, last: int) -> int:
    """Returns the frame at which the running sum of the first row of weights passes `target`."""
    t = 0
    while t + PANEL <= last:
        step = reduce_sum(load_panel(weights, t))
        if step > target:
            break
        target -= step
        t += PANEL
    while t < last and weights[0, t] <= target:
        target -= weights[0, t]
        t += 1
    return t


@kernel
def _choose_seeds(
    tiles: np.ndarray,
    frames: np.ndarray,
    draws: np.ndarray,
    closest: np.ndarray,
    total: float,
    drawn: np.ndarray,
    chosen: np.ndarray,
) -> None:
    # closest[0] is each frame's squared distance to its nearest seed, and so its share of `total`
    # is its probability of being drawn; closest[1 + i] is that distance if candidate i is taken.
    width = closest.shape[1]
    for seed in range(len(chosen)):
        for i in range(CANDIDATES):
            drawn[i] = _frame_at(closest, draws[seed, i] * total, len(frames) - 1)
        for tile in range(len(tiles)):
            before = load_panel(closest, tile * PANEL)
            for first in range(0, CANDIDATES, 4):
                rows = drawn[first], drawn[first + 1], drawn[first + 2], drawn[first + 3]
                found = _distances(tiles, tile, frames, rows)
                for i in range(4):
                    offset = (1 + first + i) * width + tile * PANEL
                    store(closest, offset, minimum(found[i], before))
        best, total = 0, np.inf
        for i in range(CANDIDATES):
            sums = zero_panel()
            for t in range(0, width, PANEL):
                sums += load_panel(closest, (1 + i) * width + t)
            if reduce_sum(sums) < total:
                best, total = i, reduce_sum(sums)
        chosen[seed] = drawn[best]
        for t in range(0, width, PANEL):
            store(closest, t, load_panel(closest, (1 + best) * width + t))
