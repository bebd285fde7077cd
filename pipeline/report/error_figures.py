"""Figures of error rates: DET curves, intervals, and error against a swept setting."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from ...kernels.evaluation.metrics import ErrorCurve
from ..results.assessment import Assessment, Result
from ..results.summary import basis
from .figure import (
    COLOURS,
    GREY,
    Axis,
    Figure,
    Mark,
    category_axis,
    file_name,
    linear_axis,
    segments,
)

DET_TICKS = (0.001, 0.01, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 40, 60, 80, 90)  # percent
EER_LABEL = "EER (%)"


@dataclass(frozen=True)
class Variant:
    """Where a system lies in a sweep."""

    stage: str
    settings: Mapping[str, str]


def measured(assessment: Assessment) -> list[Result]:
    """The systems that have error rates, best first."""
    return [result for result in assessment.ranked if result.system in assessment.curves]


def det_figure(assessment: Assessment) -> Figure:
    """Misses against false alarms on probit axes. The best eight systems are coloured."""
    results = measured(assessment)
    best, coloured = results[0], results[: len(COLOURS)]
    enough = [tick for tick in DET_TICKS[:3] if tick / 100 * best.nontargets >= 3]
    lowest = min([0.1, *(tick for tick in enough if 10 * tick > best.eer_percent / 20)])
    needed = max(2 * coloured[-1].eer_percent, *(result.misses_percent for result in coloured))
    highest = next((tick for tick in (40, 60, 80) if tick >= needed), 90)
    ticks = [(_probit(t / 100), f"{t:g}") for t in DET_TICKS if lowest <= t <= highest]
    ends = ticks[0][0], ticks[-1][0]
    marks = [Mark("dashes", ends, ends, GREY)]
    for index, result in enumerate(results[len(COLOURS) :]):
        label = "" if index else f"{len(results) - len(COLOURS)} more"
        marks.append(Mark("line", *_det_line(assessment.curves[result.system], ends), GREY, label))
    for colour, result in zip(COLOURS, coloured, strict=False):
        line = _det_line(assessment.curves[result.system], ends)
        cheapest = np.array([[result.false_alarms_percent], [result.misses_percent]]) / 100
        across, up = _probits(cheapest).clip(*ends)
        marks.append(Mark("line", *line, colour, f"{result.system} ({result.eer_percent:.2f}%)"))
        marks.append(Mark("dots", across, up, colour))
    caption = (
        "Lower left is better. A curve meets the diagonal at its EER, and a dot marks its least "
        f"cost. Rates below an axis are drawn on it. {basis(best)}"
    )
    x, y = Axis("false alarms (%)", *ends, ticks), Axis("misses (%)", *ends, ticks)
    return Figure("det", "DET curves", caption, x, y, marks, (420, 420))


def interval_figure(assessment: Assessment) -> Figure:
    """Each system's EER with its interval."""
    results = measured(assessment)
    value, low, high = _eers(results)
    rows = np.arange(len(results))
    return Figure(
        "intervals",
        "EER with 95% intervals",
        "Intervals that overlap can still hide a real difference, since all systems share the "
        f"speakers: the ranking has the paired test. {basis(results[0])}",
        linear_axis(EER_LABEL, [0], value, high),
        category_axis("", (result.system for result in results), downwards=True),
        [segments((low, high), (rows, rows), COLOURS[0]), Mark("dots", value, rows, COLOURS[0])],
        (300, 16 + 18 * len(results)),
    )


def sweep_figures(assessment: Assessment, variants: Mapping[str, Variant]) -> Iterator[Figure]:
    """For each swept setting, the EER against it: a line for each choice of everything else."""
    lines: dict[str, dict[str, dict[str, Result]]] = defaultdict(lambda: defaultdict(dict))
    for system, variant in variants.items():
        for setting, value in variant.settings.items() if system in assessment.curves else ():
            others = (f"{k}={v}" for k, v in variant.settings.items() if k != setting)
            lines[setting][" ".join([variant.stage, *others])][value] = assessment.overall[system]
    for setting, results in lines.items():
        yield _sweep_figure(setting, results)


def _sweep_figure(setting: str, lines: Mapping[str, Mapping[str, Result]]) -> Figure:
    values = list(dict.fromkeys(value for line in lines.values() for value in line))
    shown = sorted(lines, key=lambda name: min(r.eer_percent for r in lines[name].values()))
    shown, marks = [name for name in lines if name in shown[: len(COLOURS)]], []
    for index, (name, colour) in enumerate(zip(shown, COLOURS, strict=False)):
        x = np.array([values.index(value) for value in lines[name]])
        x = x + (index - (len(shown) - 1) / 2) * 0.05  # apart, so that intervals do not hide
        eer, low, high = _eers(list(lines[name].values()))
        marks += [Mark("line", x, eer, colour, name), Mark("dots", x, eer, colour)]
        marks.append(segments((x, x), (low, high), colour))
    first = next(iter(lines[shown[0]].values()))
    best_only = f"The best {len(shown)} of {len(lines)} lines. " if len(shown) < len(lines) else ""
    return Figure(
        file_name("sweep", setting),
        f"EER against {setting}",
        f"Bars are 95% intervals. {best_only}{basis(first)}",
        category_axis(setting, values),
        linear_axis(EER_LABEL, *(mark.y for mark in marks)),
        marks,
        (min(max(420, 9 * sum(len(value) + 2 for value in values)), 1000), 260),
    )


def _eers(results: list[Result]) -> np.ndarray:
    return np.array([(r.eer_percent, r.eer_low, r.eer_high) for r in results]).T


def _det_line(curve: ErrorCurve, ends: tuple[float, float]) -> tuple[np.ndarray, np.ndarray]:
    x, y = _probits([curve.false_alarm_rates, curve.miss_rates]).clip(min=ends[0])
    return x, y


def _probit(rate: float) -> float:
    return NormalDist().inv_cdf(min(max(rate, 1e-9), 1 - 1e-9))


_probits = np.vectorize(_probit)
