"""How far a result would move with other speakers: a bootstrap that draws speakers, not trials.

Trials that share a speaker succeed or fail together. So speakers are drawn with replacement, and
a trial counts once for each draw of its speaker or, if it has two, for each pair of their draws.
All systems see the same draws, which makes differences between them paired.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..compile.jit import lean_helper, lean_kernel
from ..long_arrays import parts
from .metrics import Costs, ErrorCurve, equal_error_rate, least_cost

REPLICATES = 1000
THRESHOLDS = 200  # a longer curve is resampled at this many of its corners
MOST_SPEAKERS = 4096  # more are drawn in this many fixed groups, which bounds the memory


@dataclass(frozen=True)
class Replicates:
    """A system's results on each draw of speakers. NaN where a draw lacks a class of trials."""

    eer: np.ndarray
    min_dcf: np.ndarray


def resample(
    scores: np.ndarray, is_target: np.ndarray, speakers: np.ndarray, curve: ErrorCurve, costs: Costs
) -> Replicates:
    """`speakers` is (2, trials): each model's and test's, from 0. `curve` is that of the scores.

    A trial whose score is NaN is left out.
    """
    points = np.union1d(curve.spread_points(THRESHOLDS), curve.best_points(costs))
    below = _counts_below(scores, is_target, speakers, curve.thresholds[points])
    with np.errstate(invalid="ignore"):
        totals = below[:, -1:]
        false_alarms, misses = ((totals[0] - below[0]) / totals[0]).T, (below[1] / totals[1]).T
        return Replicates(
            equal_error_rate(misses, false_alarms).astype(float),
            least_cost(misses, false_alarms, costs).astype(float),
        )


def _counts_below(
    scores: np.ndarray, is_target: np.ndarray, speakers: np.ndarray, thresholds: np.ndarray
) -> np.ndarray:
    """(2, thresholds, replicates): the non-targets and the targets that each threshold rejects."""
    last = max(_last_speaker(speakers[:, part], scores[part]) for part in parts(len(scores)))
    draws = _draws(min(last + 1, MOST_SPEAKERS))
    # Row k + 1 gathers the trials that threshold k is the last to accept.
    counts = np.zeros((2 * len(thresholds), REPLICATES), np.int32)
    recent, room = np.zeros(counts.shape, np.uint16), (2**16 - 1) // int(draws.max()) ** 2
    filled = np.zeros(len(counts), int)
    for part in parts(len(scores)):
        models, tests = (speakers[:, part] % MOST_SPEAKERS).astype(np.int32, order="C")
        trials = scores[part].astype(float), is_target[part].copy(), models, tests
        _count(*trials, thresholds, draws, recent, filled, room, counts)
    counts += recent
    below = counts.reshape(2, len(thresholds), -1)
    for row in range(1, len(thresholds)):  # several times as fast as `cumsum` along this axis
        below[:, row] += below[:, row - 1]
    return below.astype(np.float32)


def _last_speaker(speakers: np.ndarray, scores: np.ndarray) -> int:
    return int(np.maximum(*speakers)[~np.isnan(scores)].max(initial=0))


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


@lean_helper
def _rank(thresholds: np.ndarray, score: float) -> int:
    """How many of the thresholds accept the score. The first always does, and the last never."""
    low, size = 0, len(thresholds)
    while size > 1:
        half = size >> 1
        low = low + half if thresholds[low + half] <= score else low
        size -= half
    return low + 1


@lean_kernel
def _count(
    scores: np.ndarray,
    is_target: np.ndarray,
    models: np.ndarray,
    tests: np.ndarray,
    thresholds: np.ndarray,
    draws: np.ndarray,
    recent: np.ndarray,
    filled: np.ndarray,
    room: int,
    counts: np.ndarray,
) -> None:
    """Sums in `recent`, whose 16 bits are quick. A row with `room` trials moves to `counts`."""
    for trial in range(len(scores)):
        if np.isnan(scores[trial]):
            continue
        row = _rank(thresholds, scores[trial]) + (len(thresholds) if is_target[trial] else 0)
        sums, model, test = recent[row], draws[models[trial]], draws[tests[trial]]
        if models[trial] == tests[trial]:
            for replicate in range(len(sums)):
                sums[replicate] += model[replicate]
        else:
            for replicate in range(len(sums)):
                sums[replicate] += model[replicate] * test[replicate]
        filled[row] += 1
        if filled[row] == room:
            filled[row] = 0
            for replicate in range(len(sums)):
                counts[row, replicate] += sums[replicate]
                sums[replicate] = 0
