"""How far a result would move with other speakers: a bootstrap that draws speakers, not trials.

Trials that share a speaker succeed or fail together. So speakers are drawn with replacement, and
a trial counts once for each draw of its speaker or, if it has two, for each pair of their draws.
All systems see the same draws, which makes differences between them paired.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..compile.jit import kernel
from .metrics import Costs, ErrorCurve, equal_error_rate, least_cost

REPLICATES = 1000
THRESHOLDS = 200  # a longer curve is resampled at this many of its corners
MOST_SPEAKERS = 4096  # more are drawn in this many fixed groups, which bounds the memory
TRIALS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Replicates:
    """A system's results on each draw of speakers. NaN where a draw lacks a class of trials."""

    eer: np.ndarray
    min_dcf: np.ndarray


def resample(
    scores: np.ndarray, is_target: np.ndarray, speakers: np.ndarray, curve: ErrorCurve, costs: Costs
) -> Replicates:
    """`speakers` is (2, trials): each model's and test's, from 0. `curve` is that of the scores."""
    points = np.union1d(curve.spread_points(THRESHOLDS), curve.best_points(costs))
    thresholds = curve.thresholds[points]
    draws = _draws(min(int(speakers.max()) + 1, MOST_SPEAKERS))
    # Row k + 1 gathers the trials that threshold k is the last to accept.
    counts = np.zeros((2 * len(thresholds), REPLICATES), np.int32)
    for start in range(0, len(scores), TRIALS_AT_ONCE):
        part = slice(start, start + TRIALS_AT_ONCE)
        rows = np.searchsorted(thresholds, scores[part], "right")
        rows += is_target[part] * len(thresholds)
        models, tests = (speakers[:, part] % MOST_SPEAKERS).astype(np.int32, order="C")
        _count(rows, models, tests, draws, counts)
    below = counts.reshape(2, len(thresholds), -1).cumsum(axis=1, dtype=np.int32).astype(np.float32)
    with np.errstate(invalid="ignore"):
        totals = below[:, -1:]
        false_alarms, misses = ((totals[0] - below[0]) / totals[0]).T, (below[1] / totals[1]).T
        return Replicates(
            equal_error_rate(misses, false_alarms).astype(float),
            least_cost(misses, false_alarms, costs).astype(float),
        )


def interval(replicates: np.ndarray) -> tuple[float, float]:
    """The middle 95% of the replicates."""
    ranked = np.sort(replicates[~np.isnan(replicates)])
    tail = len(ranked) // 40
    return float(ranked[tail]), float(ranked[-1 - tail])


def p_value(differences: np.ndarray) -> float:
    """Two-sided: under 0.05 when few replicates of a paired difference reach or cross 0."""
    rarer = min(np.count_nonzero(differences <= 0), np.count_nonzero(differences >= 0))
    return min(1.0, 2 * (int(rarer) + 1) / (int(np.count_nonzero(~np.isnan(differences))) + 1))


def connect(first: np.ndarray, second: np.ndarray, count: int) -> np.ndarray:
    """(count,): numbers from 0, equal for any ids that a chain of (first, second) pairs joins.

    Target trials join the models and tests of one speaker, so any trial list gives its speakers.
    """
    roots = np.arange(count)
    while len(first):
        np.minimum.at(roots, np.maximum(first, second), np.minimum(first, second))
        while ((above := roots[roots]) != roots).any():
            roots = above
        first, second = roots[first], roots[second]
        apart = first != second
        first, second = first[apart], second[apart]
    return (np.cumsum(roots == np.arange(count)) - 1)[roots].astype(np.int32)


@lru_cache(maxsize=4)
def _draws(n_speakers: int) -> np.ndarray:
    """(speakers, replicates): how often each is drawn."""
    drawn = np.random.default_rng(0).integers(n_speakers, size=(n_speakers, REPLICATES))
    counts = np.bincount((drawn * REPLICATES + np.arange(REPLICATES)).ravel(), None, drawn.size)
    return counts.reshape(drawn.shape).astype(np.uint8)


@kernel
def _count(
    rows: np.ndarray, models: np.ndarray, tests: np.ndarray, draws: np.ndarray, counts: np.ndarray
) -> None:
    for trial in range(len(rows)):
        row, model, test = counts[rows[trial]], draws[models[trial]], draws[tests[trial]]
        if models[trial] == tests[trial]:
            for replicate in range(len(row)):
                row[replicate] += model[replicate]
        else:
            for replicate in range(len(row)):
                row[replicate] += model[replicate] * test[replicate]
