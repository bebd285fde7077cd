"""Groups rows of vectors by speaker."""

import numpy as np


def split_by_speaker(
    vectors: np.ndarray, speakers: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns each speaker's count (P,) and mean (P, V), and each row less its mean (N, V)."""
    if vectors.ndim != 2 or len(vectors) != len(speakers):
        raise ValueError(f"{len(speakers)} speaker labels for vectors of shape {vectors.shape}")
    _, labels, counts = np.unique(speakers, return_inverse=True, return_counts=True)
    means = np.empty((len(counts), vectors.shape[1]), np.result_type(vectors, np.float32))
    for label, mean in enumerate(means):
        mean[:] = vectors[labels == label].mean(axis=0)
    return counts, means, vectors - means[labels]
