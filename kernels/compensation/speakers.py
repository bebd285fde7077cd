"""Groups rows of vectors by speaker."""

import numpy as np

from ..products import Rows


def split_by_speaker(
    vectors: Rows, speakers: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns each speaker's count (P,) and mean (P, V), and each row less its mean (N, V)."""
    if len(vectors) != len(speakers) or np.ndim(vectors[0]) != 1:
        shape = len(vectors), *np.shape(vectors[0])
        raise ValueError(f"{len(speakers)} speaker labels for vectors of shape {shape}")
    _, labels, counts = np.unique(speakers, return_inverse=True, return_counts=True)
    means = np.empty((len(counts), len(vectors[0])), np.result_type(vectors[0], np.float32))
    deviations = np.empty((len(vectors), means.shape[1]), means.dtype)
    for label, mean in enumerate(means):
        rows = np.flatnonzero(labels == label)
        own = np.array([vectors[row] for row in rows.tolist()], means.dtype)
        own.mean(axis=0, out=mean)
        own -= mean
        deviations[rows] = own
    return counts, means, deviations
