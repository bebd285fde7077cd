"""Scoring tests by how well a speaker's reference codebook quantises them (Rakush and Sadykhov).

Let d_j be the squared distance per feature from test vector j to its nearest reference vector.
The score is minus the mean of d_j, with one of these normalisations:

    none        as it is; growing both codebooks to one distortion is the paper's first way
    distortion  divided by the test codebook's own distortion
    shares      the mean weighted by q_j p_j, the shares of frames of j and of its nearest vector
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from .distances import Frames, checked
from .kmeans import Codebook, kmeans, lbg

Method = Literal["kmeans", "lbg"]
Normalisation = Literal["none", "distortion", "shares"]


def quantise(
    frames: np.ndarray, size: int, method: Method, passes: int, seed: int, distortion: float = 0.0
) -> Codebook:
    """A codebook by either method, of `size` vectors or as many as reach `distortion`."""
    if method == "lbg":
        return lbg(frames, size, distortion=distortion, passes=passes)
    rng = np.random.default_rng(seed)
    return kmeans(frames, size, distortion=distortion, passes=passes, rng=rng)


def as_codebook(frames: np.ndarray) -> Codebook:
    """Every frame as a vector of its own, which is how classic VQ takes a test."""
    return Codebook(frames, np.ones(len(frames), np.int64), 0.0)


def codebook_scores(
    references: Sequence[Codebook], tests: Sequence[Codebook], normalisation: Normalisation = "none"
) -> np.ndarray:
    """(references, tests). A pair's score does not depend on the others."""
    own = np.array([test.distortion if normalisation == "distortion" else 1.0 for test in tests])
    if not own.all():
        raise ValueError("a test codebook has no distortion to divide by")
    vectors = Frames(np.concatenate([test.centres for test in tests]))
    starts = np.cumsum([0, *(len(test.centres) for test in tests[:-1])])
    test_shares = np.concatenate([test.shares for test in tests])
    weights = np.ones(len(test_shares))
    means = np.empty((len(references), len(tests)))
    for row, reference in enumerate(references):
        labels, distances = vectors.nearest(checked(reference.centres, "centres"))
        if normalisation == "shares":
            weights = test_shares * reference.shares[labels]
        means[row] = np.add.reduceat(weights * distances, starts) / np.add.reduceat(weights, starts)
    return -means / (vectors.rows.shape[1] * own)
