"""The loops of k-means."""

import numpy as np

from .jit import kernel


def find_nearest(frames: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = centres.mean(0)
    shifted = centres - mean
    norms = (shifted**2).sum(1) / 2
    blocks = [frames[start : start + 512] - mean for start in range(0, len(frames), 512)]
    labels = np.concatenate([(norms - block @ shifted.T).argmin(1) for block in blocks])
    return labels.astype(np.int32), ((frames - centres[labels]) ** 2).sum(1)


def choose_seeds(frames: np.ndarray, draws: np.ndarray) -> np.ndarray:
    return (draws[:, 0] * len(frames)).astype(np.int64)


def cluster_sums(frames: np.ndarray, labels: np.ndarray, n_centres: int) -> np.ndarray:
    sums = np.zeros((n_centres, frames.shape[1]))
    _add_to_clusters(frames, labels, sums)
    return sums


@kernel
def _add_to_clusters(frames: np.ndarray, labels: np.ndarray, sums: np.ndarray) -> None:
    for t in range(len(frames)):
        for k in range(frames.shape[1]):
            sums[labels[t], k] += frames[t, k]
