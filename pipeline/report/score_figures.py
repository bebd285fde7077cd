"""Figures of the scores themselves: how they spread, agree, and bear being taken as evidence.

Each takes a system's name and its scores of target and of non-target trials.
"""

import math

import numpy as np

from ...kernels.evaluation.metrics import ErrorCurve
from ...kernels.long_arrays import parts
from .figure import BLACK, GREY, Figure, Mark, bars, file_name, linear_axis

TARGET, NONTARGET = "#00564d", "#e0336f"  # no system has these colours
BINS = 50
MOST_SPECKS = 1500
HIGHEST_ERROR = 1.2


def histogram_figure(system: str, targets: np.ndarray, others: np.ndarray, basis: str) -> Figure:
    """The two classes' scores; `others` are all of them when the trials are blind."""
    axis = linear_axis("score", *(_bulk(scores) for scores in (targets, others)))
    edges, marks = np.linspace(axis.low, axis.high, BINS + 1), []
    names = ("non-target", "target") if len(targets) else ("all trials", "")
    for scores, colour, name in zip((others, targets), (NONTARGET, TARGET), names, strict=True):
        if len(scores):
            ends = axis.low, axis.high
            clipped = (scores[part].clip(*ends) for part in parts(len(scores)))
            counts = np.sum([np.histogram(each, BINS, ends)[0] for each in clipped], axis=0)
            marks.append(bars(edges, 100 * counts / len(scores), colour, name))
    return Figure(
        file_name("scores", system),
        f"Scores of {system}",
        f"The outer bins hold any scores beyond them. {basis}",
        axis,
        linear_axis("share of the class (%)", *(mark.y for mark in marks)),
        marks,
        (280, 170),
    )


def scatter_figure(
    systems: tuple[str, str], targets: np.ndarray, nontargets: np.ndarray, basis: str
) -> Figure:
    """One system's scores against another's, from arrays of shape (2, trials)."""
    marks = []
    for pairs, colour, name in ((nontargets, NONTARGET, "non-target"), (targets, TARGET, "target")):
        drawn = np.random.default_rng(0).choice(
            pairs.shape[1], min(pairs.shape[1], MOST_SPECKS), replace=False
        )
        label = f"{name}, r = {correlation(*pairs):.2f}"
        x, y = pairs[:, drawn].astype(np.float32)
        marks.append(Mark("specks", x, y, colour, label))
    return Figure(
        file_name("scatter", *systems),
        f"{systems[1]} against {systems[0]}",
        f"The lower the correlation r within a class, the more a fusion can gain. At most "
        f"{MOST_SPECKS:,} trials of each class are drawn. {basis}",
        linear_axis(systems[0], *(mark.x for mark in marks)),
        linear_axis(systems[1], *(mark.y for mark in marks)),
        marks,
        (260, 260),
    )


def tippett_figure(system: str, targets: np.ndarray, nontargets: np.ndarray, basis: str) -> Figure:
    """The share of each class whose likelihood ratio is at least a given one."""
    axis = linear_axis("log₁₀ likelihood ratio", [0], _bulk(targets, 10), _bulk(nontargets, 10))
    x = np.linspace(axis.low, axis.high, 201)
    return Figure(
        file_name("tippett", system),
        f"Tippett plot of {system}",
        f"Targets left of 0 and non-targets right of it are misleading evidence. {basis}",
        axis,
        linear_axis("trials with this ratio or more (%)", [0, 100]),
        [
            Mark("dashes", [0, 0], [0, 100], GREY),
            Mark("line", x, 100 * accepted(targets, x * math.log(10)), TARGET, "target"),
            Mark(
                "dashes", x, 100 * accepted(nontargets, x * math.log(10)), NONTARGET, "non-target"
            ),
        ],
    )


def bayes_error_figure(
    system: str, targets: np.ndarray, nontargets: np.ndarray, basis: str
) -> Figure:
    """The normalised error rate of Bayes decisions, over the prior odds of a target."""
    x = np.linspace(-3, 3, 121)
    weights = np.array([10**x, np.ones_like(x)]) / np.minimum(10**x, 1)
    thresholds = -x * math.log(10)
    rates = [1 - accepted(targets, thresholds), accepted(nontargets, thresholds)]
    hull = ErrorCurve.of(targets, nontargets).hull()
    least = (weights.T @ [hull.miss_rates, hull.false_alarm_rates]).min(axis=1)
    return Figure(
        file_name("bayes-error", system),
        f"Bayes error of {system}",
        "The gap between the curves is lost to calibration. Above 1, deciding by the prior alone "
        f"would be better. Rates beyond the top are drawn on it. {basis}",
        linear_axis("log₁₀ prior odds of a target", x),
        linear_axis("normalised error rate", [0, HIGHEST_ERROR]),
        [
            Mark("line", [-3, 3], [1, 1], GREY),
            Mark(
                "line",
                x,
                (weights * rates).sum(axis=0).clip(max=HIGHEST_ERROR),
                BLACK,
                "as calibrated",
            ),
            Mark("dashes", x, least, "#808080", "at the best threshold"),
        ],
    )


def accepted(scores: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """The share of the scores at or above each threshold."""
    return 1 - np.searchsorted(np.sort(scores), thresholds) / len(scores)


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Pearson's, and 0 where either is constant."""
    if len(first) < 2 or not (np.ptp(first) and np.ptp(second)):
        return 0.0
    return float(np.corrcoef(first, second)[0, 1])


def evenly(values: np.ndarray, count: int) -> np.ndarray:
    """All the values, or `count` of them, evenly spaced."""
    return values[np.linspace(0, len(values), min(count, len(values)), False).astype(int)]


def _bulk(scores: np.ndarray, base: float = math.e) -> np.ndarray:
    """The range of all but the outermost thousandths, which would squeeze the rest."""
    sample = np.sort(evenly(scores, 100_000))
    tail = len(sample) // 1000
    return sample[[tail, -1 - tail]] / math.log(base) if len(sample) else sample
