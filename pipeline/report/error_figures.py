"""Figures of error rates: DET curves, intervals, and error against a swept setting."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from ..results.assessment import Assessment, Result
from ..results.summary import basis
from .det_lines import TICKS, coincide, det_line, lowest_tick, probit, probits, visible_part
from .figure import GREY, Axis, Figure, Mark, category_axis, file_name, linear_axis, segments
from .looks import DARK_GREY, LOOKS, Look, Looks, borrowed, curve, staggered, varied_first

EER_LABEL = "EER (%)"
COPIES_NAMED = 10


@dataclass(frozen=True)
class Variant:
    """Where a system lies in a sweep."""

    stage: str
    settings: Mapping[str, str]


def measured(assessment: Assessment) -> list[Result]:
    """The systems that have error rates, best first."""
    return [result for result in assessment.ranked if result.system in assessment.curves]


def system_looks(assessment: Assessment, variants: Mapping[str, Variant] | None = None) -> Looks:
    """Chooses the systems that are drawn in colour. Those with one DET curve share a look.

    They are the best, the run's result, the best at each swept value and of each stage, and then
    the next best, until the colours run out.
    """
    if not (results := measured(assessment)):
        return {}
    names = [result.system for result in results]
    own = {name: (variants or {}).get(name, Variant("", {})) for name in names}
    by_stage = varied_first({name: [own[name].stage] for name in names})
    by_value = varied_first({name: own[name].settings.items() for name in names})
    n_values = len({pair for variant in own.values() for pair in variant.settings.items()})
    wanted = dict.fromkeys([names[0], assessment.result, *by_value[:n_values], *by_stage])
    ends = probit(lowest_tick(results[0]) / 100), probit(TICKS[-1] / 100)
    lines = {name: det_line(assessment.curves[name], ends) for name in names}
    groups: dict[str, list[str]] = {}
    for name in (name for name in wanted if name in lines):
        twin = next((other for other in groups if coincide(lines[other], lines[name], ends)), name)
        if twin in groups or len(groups) < len(LOOKS):
            groups.setdefault(twin, []).append(name)
    ranked = sorted(groups.values(), key=lambda group: min(map(names.index, group)))
    return {name: look for group, look in zip(ranked, LOOKS, strict=False) for name in group}


def det_figure(assessment: Assessment, looks: Looks | None = None) -> Figure:
    """Misses against false alarms on probit axes. Up to eight curves are coloured."""
    results, looks = measured(assessment), looks or system_looks(assessment)
    groups: dict[Look, list[Result]] = defaultdict(list)
    for result in (result for result in results if result.system in looks):
        groups[looks[result.system]].append(result)
    needed = max(max(2 * first.eer_percent, first.misses_percent) for first, *_ in groups.values())
    highest = next((tick for tick in (40, 60, 80) if tick >= needed), 90)
    ticks = [(probit(t / 100), f"{t:g}") for t in TICKS if lowest_tick(results[0]) <= t <= highest]
    ends = ticks[0][0], ticks[-1][0]
    marks = [Mark("dashes", ends, ends, GREY)]
    for look, (first, *copies) in groups.items():
        x, y = line = det_line(assessment.curves[first.system], ends)
        label = f"{first.system} ({first.eer_percent:.2f}%)"
        label += f" and {len(copies)} more" if copies else ""
        shown = visible_part(line, ends)
        marks += curve(x, y, look, label, staggered(shown[0], shown[1], look))
        cheapest = np.array([[first.false_alarms_percent], [first.misses_percent]]) / 100
        across, up = probits(cheapest).clip(*ends)
        marks.append(Mark("dots", across, up, look.colour, layer=len(LOOKS)))
    rest = [result.system for result in results if result.system not in looks]
    lines = (det_line(assessment.curves[name], ends) for name in rest)
    marks += [Mark("line", x, y, GREY) for x, y in lines]
    caption = (
        "The detection error trade-off: lower left is better. A curve meets the diagonal at its "
        "EER, and a round dot marks its least cost. Rates beyond an axis are drawn on it. "
        f"{_on_copies([*groups.values()])}{_on_grey(len(rest))}{basis(results[0])}"
    )
    x, y = Axis("false alarms (%)", *ends, ticks), Axis("misses (%)", *ends, ticks)
    return Figure("det", "DET curves", caption, x, y, marks, (400, 400))


def _on_copies(groups: list[list[Result]]) -> str:
    pairs = [(copy.system, first.system) for first, *copies in groups for copy in copies]
    return "".join(f"The curve of {a} lies on that of {b}. " for a, b in pairs[:COPIES_NAMED])


def _on_grey(count: int) -> str:
    return f"The remaining lines ({count}) are light grey. " if count else ""


def interval_figure(assessment: Assessment, looks: Looks | None = None) -> Figure:
    """Each system's EER with its interval."""
    results, looks = measured(assessment), looks or system_looks(assessment)
    value, low, high = _eers(results)
    marks = []
    for row, result in enumerate(results):
        colour, symbol = looks.get(result.system, (DARK_GREY, ""))
        marks.append(Mark("line", [low[row], high[row]], [row, row], colour))
        marks.append(Mark("dots", [value[row]], [row], colour, symbol=symbol))
    return Figure(
        "intervals",
        "EER with 95% intervals",
        "Intervals that overlap can still hide a real difference, since all systems share the "
        f"speakers: the ranking has the paired test. {basis(results[0])}",
        linear_axis(EER_LABEL, [0], value, high),
        category_axis("", (result.system for result in results), downwards=True),
        marks,
        (260, 16 + 18 * len(results)),
    )


def sweep_figures(
    assessment: Assessment, variants: Mapping[str, Variant], looks: Looks | None = None
) -> Iterator[Figure]:
    """For each swept setting, the EER against it: a line for each choice of everything else."""
    looks = looks or system_looks(assessment, variants)
    for setting in dict.fromkeys(name for each in variants.values() for name in each.settings):
        lines: dict[str, dict[str, Result]] = defaultdict(dict)
        traits = {}
        for result in measured(assessment):
            variant = variants.get(result.system)
            if variant and setting in variant.settings:
                others = [f"{k}={v}" for k, v in variant.settings.items() if k != setting]
                name = " ".join([variant.stage, *others])
                lines[name][variant.settings[setting]] = result
                traits[name] = [variant.stage, *others]
        values = [each.settings[setting] for each in variants.values() if setting in each.settings]
        if lines:
            named = varied_first(traits)[: len(LOOKS)]
            members = {n: [r.system for r in lines[n].values()] for n in lines if n in named}
            yield _sweep_figure(setting, _in_order(values), lines, borrowed(members, looks))


def _in_order(values: list[str]) -> list[str]:
    """Numbers rise, and words follow them in the order of the recipe."""

    def size(value: str) -> float:
        try:
            return float(value)
        except ValueError:
            return np.inf

    return sorted(dict.fromkeys(values), key=size)


def _sweep_figure(
    setting: str, values: list[str], lines: Mapping[str, Mapping[str, Result]], looks: Looks
) -> Figure:
    marks = []
    for name, line in lines.items():
        x = np.array([place for place, value in enumerate(values) if value in line])
        eer, low, high = _eers([line[values[place]] for place in x])
        if name in looks:
            # Apart, so that intervals and symbols do not hide each other.
            x = x + ([*looks].index(name) - (len(looks) - 1) / 2) * min(0.025 * len(values), 0.1)
            marks += curve(x, eer, looks[name], name)
            marks.append(segments((x, x), (low, high), looks[name].colour))
        else:
            marks.append(Mark("line", x, eer, GREY))
    best = next(iter(next(iter(lines.values())).values()))
    return Figure(
        file_name("sweep", setting),
        f"EER against {setting}",
        "Bars are 95% intervals. A coloured line has the colour of a system on it. "
        f"{_on_grey(len(lines) - len(looks))}{basis(best)}",
        category_axis(setting, values),
        linear_axis(EER_LABEL, *(mark.y for mark in marks)),
        marks,
        (min(max(400, 9 * sum(len(value) + 2 for value in values)), 900), 260),
    )


def _eers(results: list[Result]) -> np.ndarray:
    return np.array([(r.eer_percent, r.eer_low, r.eer_high) for r in results]).T
