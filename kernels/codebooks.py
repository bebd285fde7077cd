"""Scores tests by how well a speaker's reference codebook quantises them (Rakush and Sadykhov).

Let d_j be the squared distance per feature from test vector j to its nearest reference vector.
The score is minus the mean of d_j, with one of these normalisations:

    none        as it is; growing both codebooks to one distortion is the paper's first way
    distortion  divided by the test codebook's own distortion
    shares      the mean weighted by q_j p_j, the shares of frames of j and of its nearest vector
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from .distances import TiledFrames, checked
from .kmeans import Codebook, kmeans, lbg

Method = Literal["kmeans", "lbg"]
Normalisation = Literal["none", "distortion", "shares"]


def quantise(
    frames: np.ndarray, size: int, method: Method, passes: int, seed: int, distortion: float = 0.0
) -> Codebook:
    """Trains a codebook on the frames of a speaker or of a test.

    Args:
        frames: The training vectors, (T, D).
        size: The most vectors that the codebook may have.
        method: Either "kmeans" or "lbg", the functions of `segvox.kernels.kmeans`.
        passes: The most passes of Lloyd's algorithm at each size of the codebook.
        seed: The random seed of k-means. LBG does not use it.
        distortion: If this is above 0, the codebook grows only until its distortion is this low.

    Returns:
        A codebook of `size` vectors, or fewer if fewer reach `distortion`.

    Example:
        >>> frames = np.array([[0.0], [2.0], [10.0], [12.0]])
        >>> quantise(frames, 2, "lbg", passes=10, seed=0).distortion
        1.0
    """
    if method == "lbg":
        return lbg(frames, size, distortion=distortion, passes=passes)
    rng = np.random.default_rng(seed)
    return kmeans(frames, size, distortion=distortion, passes=passes, rng=rng)


def as_codebook(frames: np.ndarray) -> Codebook:
    """Makes every frame a code vector of its own, which is how classic VQ takes a test.

    Args:
        frames: The test's vectors, (T, D).

    Returns:
        A codebook of T vectors, whose distortion is 0.

    Example:
        >>> as_codebook(np.array([[0.0], [2.0]])).shares.tolist()
        [0.5, 0.5]
    """
    return Codebook(frames, np.ones(len(frames), np.int64), 0.0)


def codebook_scores(
    references: Sequence[Codebook], tests: Sequence[Codebook], normalisation: Normalisation = "none"
) -> np.ndarray:
    """Scores every test against every reference. A pair's score does not depend on the others.

    Args:
        references: The speakers' codebooks, each of (K, D) centres. K may vary.
        tests: The tests' codebooks, from `quantise` or `as_codebook`, with the same D.
        normalisation: One of "none", "distortion" and "shares", as the module describes them.

    Returns:
        The scores, (references, tests). None is above 0, and a higher one is a better match.

    Raises:
        ValueError: The normalisation is "distortion", and a test's codebook has none.

    Example:
        >>> near, far = as_codebook(np.array([[0.0], [4.0]])), as_codebook(np.array([[6.0]]))
        >>> codebook_scores([near, far], [as_codebook(np.array([[1.0], [3.0]]))]).tolist()
        [[-1.0], [-17.0]]
    """
    own = np.array([test.distortion if normalisation == "distortion" else 1.0 for test in tests])
    if not own.all():
        raise ValueError("a test codebook has no distortion to divide by")
    vectors = TiledFrames(np.concatenate([test.centres for test in tests]))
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
