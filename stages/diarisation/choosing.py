"""Choosing among voices by their scores: a test's best, and the one that recordings share."""

import math
from collections.abc import Sequence

import numpy as np

from ..products import Scorer


def among(best: np.ndarray, counts: np.ndarray | int, scorer: Scorer) -> np.ndarray:
    """The score of a recording, from that of the best of so many voices.

    Any one of them may be the speaker, so each has only its share of a likelihood ratio's prior.
    """
    return best - np.log(counts) if scorer.calibrated else best


def shared_voices(scores: np.ndarray, sizes: Sequence[int]) -> list[tuple[list[int], float]]:
    """Ways to take one voice from each recording, with their mean scores, the most alike first.

    `scores` (V, V) compares all the voices, and `sizes` says how many each recording has in turn.
    Each voice gives one way: itself, with the likest voice of every other recording.
    """
    both = np.nan_to_num((scores + scores.T) / 2, nan=-math.inf, neginf=-math.inf)
    np.fill_diagonal(both, math.inf)
    recordings = np.split(np.arange(len(scores)), np.cumsum(sizes)[:-1])
    ways = {tuple(int(own[row[own].argmax()]) for own in recordings) for row in both}
    across = np.triu_indices(len(sizes), 1)
    rated = [([*way], float(both[np.ix_(way, way)][across].mean())) for way in sorted(ways)]
    return sorted(rated, key=lambda each: -each[1])
