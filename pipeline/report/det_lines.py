"""The geometry of DET curves: their probit scale, and the part of a curve that shows."""

from statistics import NormalDist

import numpy as np

from ...kernels.evaluation.metrics import ErrorCurve
from ..results.assessment import Result

TICKS = (0.001, 0.01, 0.1, 0.5, 1, 2, 5, 10, 20, 40, 60, 80, 90)  # percent
POINTS = 300
LINE_WIDTH = 0.02  # in probits, about

Ends = tuple[float, float]


def probit(rate: float) -> float:
    return NormalDist().inv_cdf(min(max(rate, 1e-9), 1 - 1e-9))


probits = np.vectorize(probit)


def lowest_tick(best: Result) -> float:
    enough = [tick for tick in TICKS[:3] if tick / 100 * best.nontargets >= 3]
    return min([0.1, *(tick for tick in enough if 10 * tick > best.eer_percent / 20)])


def det_line(curve: ErrorCurve, ends: Ends) -> np.ndarray:
    """(2, points): false alarms and misses. A curve wholly beyond the axes runs along them."""
    line = probits([curve.false_alarm_rates, curve.miss_rates]).clip(min=ends[0])
    return line if (line <= ends[1]).all(axis=0).any() else line.clip(*ends)


def visible_part(line: np.ndarray, ends: Ends) -> np.ndarray:
    """(2, points): evenly spread over the part of a line that lies within the axes."""
    spread = _at_even_steps(line, ends)
    inside = (spread <= ends[1] + 1e-9).all(axis=0)
    return spread[:, inside] if inside.any() else spread.clip(*ends)


def coincide(first: np.ndarray, second: np.ndarray, ends: Ends) -> bool:
    """Whether one line would hide the other."""
    one, other = (_at_even_steps(line, ends).clip(*ends) for line in (first, second))
    return bool(np.abs(one - other).max() < LINE_WIDTH)


def _at_even_steps(line: np.ndarray, ends: Ends) -> np.ndarray:
    # False alarms less misses only ever moves one way along a curve, so it orders the points.
    along, reach = line[0] - line[1], ends[1] - ends[0]
    order, steps = along.argsort(), np.linspace(-reach, reach, POINTS)
    return np.array([np.interp(steps, along[order], side[order]) for side in line])
