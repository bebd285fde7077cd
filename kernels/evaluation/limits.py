"""How far a list of trials can vouch for likelihood ratios and false-alarm rates."""

import math

import numpy as np

FEWEST_FALSE_ALARMS = 3  # N trials without an error only show, at 95%, a rate under 3 / N
TRIALS_A_PAIR = 10  # more of the same two speakers say little about other speakers
THRESHOLDS = 400
RATIO_STEP = 0.01


def worth(speakers: np.ndarray) -> int:
    """How many of these trials count, from the numbers of their speakers (2, trials)."""
    low, high = np.sort(speakers, axis=0).astype(np.int64)
    return int(np.unique(low << 32 | high, return_counts=True)[1].clip(max=TRIALS_A_PAIR).sum())


def unseen_error_rate(speakers: np.ndarray) -> float:
    """The upper end of a 95% interval for a rate of errors, if these trials show none."""
    return 1 - 0.025 ** (1 / worth(speakers))


def ratio_bounds(targets: np.ndarray, nontargets: np.ndarray, worth: int) -> tuple[float, float]:
    """The least and greatest log-likelihood ratios that these trials support.

    Each class is given one more trial, as misleading as can be. Beyond the bounds, acting on the
    ratios would then cost more than ignoring them. No ratio is over the non-targets' `worth` + 1.
    """
    highest = min(_upper_bound(targets, nontargets), math.log(worth + 1))
    return -_upper_bound(-nontargets, -targets), highest


def _upper_bound(targets: np.ndarray, nontargets: np.ndarray) -> float:
    thresholds = np.arange(0, np.log(len(nontargets) + 1) + 2 * RATIO_STEP, RATIO_STEP)
    misses = np.searchsorted(np.sort(targets), thresholds) + 1
    false_alarms = len(nontargets) - np.searchsorted(np.sort(nontargets), thresholds) + 1
    # Rejecting everything costs 1.
    costs = misses / (len(targets) + 1) + np.exp(thresholds) * false_alarms / (len(nontargets) + 1)
    return float(thresholds[max(np.argmax(costs > 1) - 1, 0)])


def operating_points(targets: np.ndarray, nontargets: np.ndarray, worth: int) -> np.ndarray:
    """(points, 3): rising false-alarm rates, the scores to exceed for them, and the miss rates.

    A new non-target exceeds the kth highest of N with a probability of k / (N + 1).
    """
    count = len(nontargets)
    first = min(math.ceil(FEWEST_FALSE_ALARMS * count / worth), count)
    ranks = np.unique(np.geomspace(first, count, THRESHOLDS).round().astype(int))
    thresholds = np.sort(nontargets)[-ranks]
    misses = np.searchsorted(np.sort(targets), thresholds, side="right") / len(targets)
    return np.column_stack([ranks / (count + 1), thresholds, misses])
