"""NIST's primary cost from 2016 on, in which every partition of the trials counts equally.

The miss rate is the mean of the partitions' miss rates, and likewise the false-alarm rate, at one
threshold for all. A partition without trials of a class has no part in that class's rate.
"""

from typing import NamedTuple

import numpy as np

from .metrics import Costs, equal_error_rate, least_cost


class Equalised(NamedTuple):
    eer: float
    min_dcf: float
    actual_dcf: float


def equalised(
    scores: np.ndarray, is_target: np.ndarray, partitions: np.ndarray, costs: Costs
) -> Equalised:
    """All arrays are (trials,). The scores are finite, and there are trials of both classes."""
    scores = scores.astype(float, copy=False)
    # The curve's corners lie on either side of the targets' scores.
    pivots = np.unique(scores[is_target])
    corners = np.unique([-np.inf, *pivots, *np.nextafter(pivots, np.inf), np.inf])
    thresholds = np.concatenate([costs.thresholds, corners])
    misses = _share_below(scores[is_target], partitions[is_target], thresholds)
    false_alarms = 1 - _share_below(scores[~is_target], partitions[~is_target], thresholds)
    bayes, curve = np.split(np.stack([misses, false_alarms]), [len(costs.priors)], axis=1)
    return Equalised(
        float(equal_error_rate(*curve)),
        float(least_cost(curve[0], curve[1], costs)),
        float((costs.weights * bayes.T).sum(axis=1).mean()),
    )


def _share_below(scores: np.ndarray, partitions: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """(thresholds,): the mean over the partitions."""
    parts = [np.sort(scores[partitions == partition]) for partition in np.unique(partitions)]
    return np.mean([np.searchsorted(part, thresholds) / len(part) for part in parts], axis=0)
