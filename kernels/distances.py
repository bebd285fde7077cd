"""The loops of k-means: squared distances from many frames to a few centres at a time.

Each lane of a vector holds one frame, so finding a minimum needs no work across lanes.
Differences are squared as they are, not expanded into a matrix product: nothing cancels when
features lie far from zero, equal vectors are at distance 0, and a frame's result is the same
whatever frames go with it. Shapes: T frames, K centres, D features.
"""

import numpy as np

from .jit import helper, kernel
from .simd import (
    LANES,
    Vector,
    aligned,
    broadcast,
    fma,
    load,
    load_broadcast,
    minimum,
    padded,
    reduce_sum,
    select,
    store,
)

TILE = 2 * LANES  # frames that meet four centres at once: eight sums, all in registers
CANDIDATES = 8  # for each seed; a multiple of four
LARGEST_VALUE = 1e12
_UNSERVED = 1e30  # above any squared distance, yet sums of it stay finite

Pair = tuple[Vector, Vector]  # one value for each frame of a tile


def checked(vectors: np.ndarray, name: str) -> np.ndarray:
    """The rows as the loops need them."""
    vectors = np.require(vectors, np.float32, ["C", "W"])
    if vectors.ndim != 2 or not vectors.size:
        raise ValueError(f"{name} must have rows and columns, but have shape {vectors.shape}")
    if not -LARGEST_VALUE < vectors.min() <= vectors.max() < LARGEST_VALUE:
        raise ValueError(f"{name} must be finite, and within ±{LARGEST_VALUE:g}")
    return vectors


class Frames:
    """Frames, laid out once for many searches."""

    def __init__(self, frames: np.ndarray) -> None:
        self.rows = checked(frames, "frames")
        n_frames, n_features = self.rows.shape
        self._tiles = aligned((padded(n_frames, TILE) // TILE, n_features, TILE))
        n_whole, n_left = divmod(n_frames, TILE)
        whole, left = self.rows[: n_frames - n_left], self.rows[n_frames - n_left :]
        self._tiles[:n_whole] = whole.reshape(n_whole, TILE, n_features).mT
        self._tiles[n_whole:, :, :n_left] = left.T

    def nearest(self, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each frame's nearest centre, and its squared distance. Centres are `checked` rows."""
        n_frames, n_features = self.rows.shape
        if centres.shape[1] != n_features:
            raise ValueError(f"frames have {n_features} features, centres {centres.shape[1]}")
        labels, distances = np.empty((2, len(self._tiles) * TILE), np.float32)
        _find_nearest(self._tiles, centres, labels, distances)
        return labels[:n_frames].astype(np.int32), distances[:n_frames]

    def cluster_sums(self, labels: np.ndarray, n_centres: int) -> np.ndarray:
        """(K, D) float64: the sum of the frames with each label."""
        sums = np.zeros((n_centres, self.rows.shape[1]))
        _add_to_clusters(self.rows, labels, sums)
        return sums

    def seeds(
        self, n_centres: int, rng: np.random.Generator, distances: np.ndarray | None = None
    ) -> np.ndarray:
        """(K, D): frames chosen by greedy k-means++, each the best of several that were drawn.

        `distances` (T,) are the squared distances to the centres that there are already.
        """
        closest = aligned((1 + CANDIDATES, len(self._tiles) * TILE))
        closest[0, : len(self.rows)] = _UNSERVED if distances is None else distances
        drawn, chosen = np.empty(CANDIDATES, np.int64), np.empty(n_centres, np.int64)
        _choose_seeds(
            self._tiles, self.rows, rng.random((n_centres, CANDIDATES)), closest, drawn, chosen
        )
        return self.rows[chosen]


@helper
def _add_squares(sums: Pair, values: Pair, centres: np.ndarray, offset: int) -> Pair:
    centre = load_broadcast(centres, offset)
    first, second = values[0] - centre, values[1] - centre
    return fma(first, first, sums[0]), fma(second, second, sums[1])


@helper
def _distances(
    tiles: np.ndarray, tile: int, centres: np.ndarray, rows: tuple[int, int, int, int]
) -> tuple[Pair, Pair, Pair, Pair]:
    """From the frames of a tile to four rows of `centres`."""
    n_features = tiles.shape[1]
    a = b = c = d = broadcast(0), broadcast(0)
    for k in range(n_features):
        offset = (tile * n_features + k) * TILE
        values = load(tiles, offset), load(tiles, offset + LANES)
        a = _add_squares(a, values, centres, rows[0] * n_features + k)
        b = _add_squares(b, values, centres, rows[1] * n_features + k)
        c = _add_squares(c, values, centres, rows[2] * n_features + k)
        d = _add_squares(d, values, centres, rows[3] * n_features + k)
    return a, b, c, d


@kernel
def _find_nearest(
    tiles: np.ndarray, centres: np.ndarray, labels: np.ndarray, distances: np.ndarray
) -> None:
    last = len(centres) - 1
    for tile in range(len(tiles)):
        least_0 = least_1 = broadcast(_UNSERVED)
        label_0 = label_1 = broadcast(0)
        for i in range(0, len(centres), 4):
            rows = i, min(i + 1, last), min(i + 2, last), min(i + 3, last)
            label = broadcast(i)
            for found in _distances(tiles, tile, centres, rows):
                label_0 = select(found[0] < least_0, label, label_0)
                label_1 = select(found[1] < least_1, label, label_1)
                least_0, least_1 = minimum(found[0], least_0), minimum(found[1], least_1)
                label += 1
        store(labels, tile * TILE, label_0)
        store(labels, tile * TILE + LANES, label_1)
        store(distances, tile * TILE, least_0)
        store(distances, tile * TILE + LANES, least_1)


@kernel
def _add_to_clusters(frames: np.ndarray, labels: np.ndarray, sums: np.ndarray) -> None:
    for t in range(len(frames)):
        label = labels[t]
        for k in range(frames.shape[1]):
            sums[label, k] += frames[t, k]


@helper
def _total(weights: np.ndarray, row: int) -> float:
    total, width = broadcast(0), weights.shape[1]
    for offset in range(row * width, (row + 1) * width, LANES):
        total += load(weights, offset)
    return reduce_sum(total)


@helper
def _frame_at(weights: np.ndarray, target: float, last: int) -> int:
    """The frame at which the running sum of the first row of weights passes `target`."""
    t = 0
    while t + LANES <= last:
        step = reduce_sum(load(weights, t))
        if step > target:
            break
        target -= step
        t += LANES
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
    drawn: np.ndarray,
    chosen: np.ndarray,
) -> None:
    # closest[0] is each frame's squared distance to its nearest seed, and so its chance of being
    # drawn; closest[1 + i] is what that would be if candidate i were taken.
    width, total = closest.shape[1], _total(closest, 0)
    for seed in range(len(chosen)):
        for i in range(CANDIDATES):
            drawn[i] = _frame_at(closest, draws[seed, i] * total, len(frames) - 1)
        for tile in range(len(tiles)):
            t = tile * TILE
            before = load(closest, t), load(closest, t + LANES)
            for i in range(0, CANDIDATES, 4):
                rows = drawn[i], drawn[i + 1], drawn[i + 2], drawn[i + 3]
                for found in _distances(tiles, tile, frames, rows):
                    t += width
                    store(closest, t, minimum(found[0], before[0]))
                    store(closest, t + LANES, minimum(found[1], before[1]))
        best, total = 0, np.float32(np.inf)
        for i in range(CANDIDATES):
            left = _total(closest, 1 + i)
            if left < total:
                best, total = i, left
        chosen[seed] = drawn[best]
        for t in range(0, width, LANES):
            store(closest, t, load(closest, (1 + best) * width + t))
