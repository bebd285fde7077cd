"""Error rates, detection costs and the cost of log-likelihood ratios.

A trial is accepted when its score is at or above the threshold, so tied scores move together.
Rates are fractions, and log-likelihood ratios are in natural logs.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Costs:
    """What a miss and a false alarm cost. With several priors, the costs at each are averaged."""

    miss: float
    false_alarm: float
    priors: tuple[float, ...]  # of a target

    def __post_init__(self) -> None:
        if not (0 < self.miss < math.inf and 0 < self.false_alarm < math.inf):
            raise ValueError(f"costs must be above 0, not {self.miss} and {self.false_alarm}")
        if not self.priors or not all(0 < prior < 1 for prior in self.priors):
            raise ValueError(f"priors must lie between 0 and 1, not {self.priors}")

    @property
    def weights(self) -> np.ndarray:
        """(priors, 2): on misses and false alarms, such that the best fixed decision costs 1."""
        weights = np.array([(self.miss * p, self.false_alarm * (1 - p)) for p in self.priors])
        return weights / weights.min(axis=1, keepdims=True)

    @property
    def thresholds(self) -> np.ndarray:
        """(priors,): the log-likelihood ratio from which accepting is the cheaper decision."""
        return np.log(self.weights[:, 1] / self.weights[:, 0])


COSTS = {
    "sre08": Costs(10, 1, (0.01,)),  # NIST, 1996 to 2008
    "sre10": Costs(1, 1, (0.001,)),
    "sre12": Costs(1, 1, (0.01, 0.001)),
    "sre16": Costs(1, 1, (0.01, 0.005)),  # telephone speech, 2016 to 2019
    "sre18-video": Costs(1, 1, (0.05,)),
    "sre21": Costs(1, 1, (0.01, 0.05)),
    "voxceleb": Costs(1, 1, (0.01,)),
    "voxsrc": Costs(1, 1, (0.05,)),
    "codebook": Costs(1, 1, (0.1,)),  # Rakush and Sadykhov: 0.1 misses + 0.9 false alarms
}


@dataclass(frozen=True)
class ErrorCurve:
    """The corners of the curve of misses against false alarms, from accepting all to none.

    >>> curve = ErrorCurve.of(np.array([1.0, 3.0]), np.array([0.0, 2.0]))
    >>> curve.eer(), curve.hull().eer(), curve.min_cllr()
    (0.5, 0.25, 0.5)
    """

    thresholds: np.ndarray  # rising, from -inf to inf
    misses: np.ndarray  # counts
    false_alarms: np.ndarray

    @classmethod
    def of(cls, targets: np.ndarray, nontargets: np.ndarray) -> Self:
        _check(targets, nontargets)
        return cls.of_sorted(*(np.sort(np.asarray(own, float)) for own in (targets, nontargets)))

    @classmethod
    def of_sorted(cls, targets: np.ndarray, nontargets: np.ndarray) -> Self:
        """Takes finite float64 scores in rising order, and makes no copy of them."""
        # The curve can only turn on either side of a score of the rarer class.
        rarer = min(targets, nontargets, key=len)
        pivots = rarer[np.append(True, rarer[1:] > rarer[:-1])]
        thresholds = np.empty(2 * len(pivots) + 2)
        thresholds[0], thresholds[-1] = -np.inf, np.inf
        thresholds[1:-1:2], thresholds[2:-1:2] = pivots, np.nextafter(pivots, np.inf)
        misses = np.searchsorted(targets, thresholds)
        false_alarms = len(nontargets) - np.searchsorted(nontargets, thresholds)
        moves = (misses[1:] != misses[:-1]) | (false_alarms[1:] != false_alarms[:-1])
        distinct = np.append(moves, True)
        distinct[moves.argmax()], distinct[0] = False, True  # accepting all keeps its -inf
        curve = cls(thresholds, misses, false_alarms)[distinct]
        return curve[np.concatenate([[True], curve._turns() != 0, [True]])]

    def __getitem__(self, points: np.ndarray) -> Self:
        return type(self)(self.thresholds[points], self.misses[points], self.false_alarms[points])

    @property
    def miss_rates(self) -> np.ndarray:
        return self.misses / self.misses[-1]

    @property
    def false_alarm_rates(self) -> np.ndarray:
        return self.false_alarms / self.false_alarms[0]

    def eer(self) -> float:
        """Where the line through all points has equal rates. On `hull()` it is the ROCCH EER."""
        return float(equal_error_rate(self.miss_rates, self.false_alarm_rates))

    def min_dcf(self, costs: Costs) -> float:
        """The least normalised detection cost over all thresholds."""
        return float(least_cost(self.miss_rates, self.false_alarm_rates, costs))

    def best_points(self, costs: Costs) -> np.ndarray:
        """(priors,): the index of the cheapest threshold."""
        return (costs.weights @ [self.miss_rates, self.false_alarm_rates]).argmin(axis=1)

    def hull(self) -> Self:
        """The lower convex hull, whose edges are the bins of an isotonic regression."""
        curve = self
        while not (convex := curve._turns() > 0).all():
            curve = curve[np.concatenate([[True], convex, [True]])]
        return curve

    def min_cllr(self) -> float:
        """Cllr, in bits, after the best calibration that keeps the order of the scores."""
        hull = self.hull()
        shares = np.abs(np.diff([hull.miss_rates, hull.false_alarm_rates]))
        totals = np.broadcast_to(shares.sum(axis=0), shares.shape)
        held = shares > 0
        return float(shares[held] @ np.log2(totals[held] / shares[held]) / 2)

    def spread_points(self, count: int) -> np.ndarray:
        """The indices of all points, or of about `count` spread evenly along a DET plot."""
        if len(self.misses) <= count:
            return np.arange(len(self.misses))
        position = _log_odds(self.misses) - _log_odds(self.false_alarms)
        wanted = np.linspace(position[1], position[-2], count - 2)
        return np.unique([0, *np.searchsorted(position, wanted), len(position) - 1])

    def _turns(self) -> np.ndarray:
        """At each inner point: above 0 where the curve is convex, 0 where it runs straight on."""
        up, along = np.diff(self.misses), np.diff(self.false_alarms)
        return up[:-1] * along[1:] - along[:-1] * up[1:]


def equal_error_rate(misses: np.ndarray, false_alarms: np.ndarray) -> np.ndarray:
    """The interpolated EER of each curve, from rates of shape (..., points)."""
    after = (misses >= false_alarms).argmax(axis=-1, keepdims=True)
    pair = np.concatenate([after - 1, after], axis=-1)
    miss = np.take_along_axis(misses, pair, axis=-1)
    gap = miss - np.take_along_axis(false_alarms, pair, axis=-1)
    return (miss[..., 0] * gap[..., 1] - miss[..., 1] * gap[..., 0]) / (gap[..., 1] - gap[..., 0])


def least_cost(misses: np.ndarray, false_alarms: np.ndarray, costs: Costs) -> np.ndarray:
    """The minDCF of each curve, from rates of shape (..., points)."""
    least = [(a * misses + b * false_alarms).min(axis=-1) for a, b in costs.weights.tolist()]
    return np.mean(least, axis=0)


def error_rates(targets: np.ndarray, nontargets: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """(thresholds, 2): the rates of misses and of false alarms at each of a few thresholds."""
    _check(targets, nontargets)
    counts = [
        (np.count_nonzero(targets < threshold), np.count_nonzero(nontargets >= threshold))
        for threshold in thresholds
    ]
    return np.array(counts) / [len(targets), len(nontargets)]


def actual_dcf(targets: np.ndarray, nontargets: np.ndarray, costs: Costs) -> float:
    """The normalised cost of taking the scores at their word, as log-likelihood ratios."""
    rates = error_rates(targets, nontargets, costs.thresholds)
    return float((costs.weights * rates).sum(axis=1).mean())


def cllr(targets: np.ndarray, nontargets: np.ndarray) -> float:
    """The cost of log-likelihood ratios in bits: 0 is perfect, and 1 is as good as none."""
    _check(targets, nontargets)
    return (_mean_softplus(-targets) + _mean_softplus(nontargets)) / (2 * math.log(2))


def _mean_softplus(values: np.ndarray) -> float:
    # log(1 + e^x) with no overflow; np.logaddexp is not vectorised, and several times slower.
    total = 0.0
    for part in np.array_split(values, 1 + len(values) // 65_536):
        total += np.maximum(part, 0).sum(dtype=float) + np.log1p(np.exp(-np.abs(part))).sum()
    return float(total) / len(values)


def _log_odds(counts: np.ndarray) -> np.ndarray:
    return np.log((counts + 0.5) / (counts.max() - counts + 0.5))


def _check(targets: np.ndarray, nontargets: np.ndarray) -> None:
    for name, scores in (("target", targets), ("non-target", nontargets)):
        if len(scores) == 0:
            raise ValueError(f"there are no {name} scores; error rates need both kinds")
        if not np.isfinite(scores).all():
            raise ValueError(f"some {name} scores are NaN or infinite; leave those trials out")
