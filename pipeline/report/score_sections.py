"""The sections that need only scores and trials, and so serve a run and `evaluate` alike."""

import math
from collections.abc import Collection, Iterator, Mapping

import numpy as np

from ..results import summary
from ..results.assessment import Assessment
from ..results.summary import basis
from .error_figures import Variant, det_figure, interval_figure, measured, sweep_figures
from .page import Content, Listing, Section
from .score_figures import (
    accepted,
    bayes_error_figure,
    evenly,
    histogram_figure,
    scatter_figure,
    tippett_figure,
)

OPEN = 3  # the systems whose own figures show without a click
WORST = 10
MOST_CORRELATED = 500_000  # trials of each class


def score_sections(
    assessment: Assessment,
    *,
    calibrated: Collection[str] = (),
    variants: Mapping[str, Variant] | None = None,
) -> list[Section]:
    """Makes the sections on scores. `calibrated` names the systems that give log ratios."""
    remarks = " ".join(summary.remarks(assessment))
    ranking = Section("Ranking", [_ranking(assessment, calibrated), remarks])
    if not assessment.curves:
        return [ranking, _distributions(assessment)]
    return [
        ranking,
        Section("Error curves", [det_figure(assessment), interval_figure(assessment)]),
        Section("Sweeps", list(sweep_figures(assessment, variants or {}))),
        _conditions(assessment),
        _distributions(assessment),
        _evidence(assessment, calibrated),
        Section("Agreement", list(_scatters(assessment))),
    ]


def worst_section(assessment: Assessment) -> Section:
    """The best system's worst trials and speakers."""
    blocks = [*_worst_trials(assessment), *_worst_speakers(assessment)] if assessment.curves else []
    return Section("Worst cases", blocks)


def _ranking(assessment: Assessment, calibrated: Collection[str]) -> Listing:
    rows = summary.ranking(assessment, calibrated)
    if not assessment.comparisons:
        return Listing("", rows)
    rank = {result.system: place for place, result in enumerate(assessment.ranked, 1)}
    beaten = {(system, metric): [] for system in rank for metric in ("eer_percent", "min_dcf")}
    for each in assessment.comparisons:
        if each.differs:
            pair = each.against, each.system
            winner, loser = pair if each.difference > 0 else reversed(pair)
            beaten[winner, each.metric].append(rank[loser])
    header = ["#", *rows[0], "beats in EER", "beats in minDCF"]
    body = [
        [str(rank[name]), *row, _runs(beaten[name, "eer_percent"]), _runs(beaten[name, "min_dcf"])]
        for name, row in zip(rank, rows[1:], strict=True)
    ]
    caption = (
        "A system beats another, named by its rank, when a paired bootstrap over speakers gives "
        "p < 0.05. Among many equal systems, up to one pair in twenty does so by chance."
    )
    return Listing(caption, [header, *body])


def _runs(ranks: list[int]) -> str:
    """[2, 4, 5, 6] as "2, 4–6"."""
    starts = sorted(rank for rank in ranks if rank - 1 not in ranks)
    ends = sorted(rank for rank in ranks if rank + 1 not in ranks)
    return ", ".join(f"{a}–{b}" if a < b else f"{a}" for a, b in zip(starts, ends, strict=True))


def _conditions(assessment: Assessment) -> Section:
    header, *rows = summary.splits(assessment)
    leaders = {result.system for result in assessment.ranked[:OPEN]}
    parts = ([row for row in rows if (row[1] in leaders) == first] for first in (True, False))
    caption = "A blank means too few trials or speakers. Every row is in results.tsv."
    return Section("Conditions", *([Listing(caption, [header, *p])] if p else [] for p in parts))


def _classes(assessment: Assessment, system: str) -> tuple[np.ndarray, np.ndarray]:
    """The system's scores of targets, and of the rest."""
    scores = assessment.scores[system]
    is_target = np.asarray(assessment.trials.get("target", False))
    scored = ~np.isnan(scores)
    return scores[scored & is_target], scores[scored & ~is_target]


def _distributions(assessment: Assessment) -> Section:
    figures = []
    for result in assessment.ranked:
        if scored := result.trials - result.unscored:
            targets, others = _classes(assessment, result.system)
            rests_on = basis(result) if assessment.speakers else f"{scored:,} trials."
            figures.append(histogram_figure(result.system, targets, others, rests_on))
    return Section("Scores", figures[:OPEN], figures[OPEN:])


def _evidence(assessment: Assessment, calibrated: Collection[str]) -> Section:
    ratios = np.log([1, 10, 100])
    header = ["system", "Cllr", "minCllr", "targets under 1", "under 1/10", "under 1/100"]
    rows, figures = [[*header, "non-targets from 1", "from 10", "from 100"]], []
    for result in measured(assessment):
        if result.system in calibrated:
            targets, nontargets = _classes(assessment, result.system)
            rates = [*(1 - accepted(targets, -ratios)), *accepted(nontargets, ratios)]
            costs = f"{result.cllr:.3f}", f"{result.min_cllr:.3f}"
            rows.append([result.system, *costs, *(f"{rate:.2%}" for rate in rates)])
            for figure in (tippett_figure, bayes_error_figure):
                figures.append(figure(result.system, targets, nontargets, basis(result)))
    table = Listing("Rates of misleading evidence: likelihood ratios on the wrong side.", rows)
    return Section("Calibration", [table, *figures[:2]] if figures else [], figures[2:])


def _scatters(assessment: Assessment) -> Iterator[Content]:
    best, *others = measured(assessment)
    is_target = assessment.trials["target"].to_numpy()
    for other in others[:OPEN]:
        first, second = assessment.scores[best.system], assessment.scores[other.system]
        scored, classes = ~(np.isnan(first) | np.isnan(second)), []
        for own in (scored & is_target, scored & ~is_target):
            chosen = evenly(np.flatnonzero(own), MOST_CORRELATED)
            classes.append(np.array([first[chosen], second[chosen]]))
        rests_on = (
            f"Correlations are over {classes[0].shape[1]:,} target and {classes[1].shape[1]:,} "
            f"non-target trials; {best.speakers:,} target speakers."
        )
        yield scatter_figure((best.system, other.system), classes[0], classes[1], rests_on)


def _worst_trials(assessment: Assessment) -> Iterator[Listing]:
    system, trials = assessment.ranked[0].system, assessment.trials
    scores, is_target = assessment.scores[system], trials["target"].to_numpy()
    sides = (is_target, 1, "lowest target"), (~is_target, -1, "highest non-target")
    for own, sign, what in sides:
        values = sign * scores[own]
        edge = min(WORST, int(np.count_nonzero(~np.isnan(values)))) - 1
        values.partition(edge)
        is_beyond = scores <= values[edge] if sign > 0 else scores >= -values[edge]
        found = np.flatnonzero(own & is_beyond)
        worst = found[np.argsort(sign * scores[found], kind="stable")[:WORST]]
        ids = trials.iloc[worst]
        rows = zip(ids["model"], ids["test"], (f"{s:.4g}" for s in scores[worst]), strict=True)
        caption = f"The {what} scores of {system}. Wrong labels show here first."
        yield Listing(caption, [["model", "test", "score"], *rows])


def _worst_speakers(assessment: Assessment) -> Iterator[Listing]:
    assert assessment.speakers
    system, names = assessment.ranked[0].system, assessment.speakers.names
    scores, curve = assessment.scores[system], assessment.curves[system]
    threshold = curve.thresholds[np.abs(curve.miss_rates - curve.false_alarm_rates).argmin()]
    is_target, models = assessment.trials["target"].to_numpy(), assessment.speakers.of_trials[0]
    for own, wrong, what in (
        (is_target, scores < threshold, "misses"),
        (~is_target, scores >= threshold, "false alarms"),
    ):
        errors = np.bincount(models[own & wrong], minlength=len(names))
        tried = np.bincount(models[own & ~np.isnan(scores)], minlength=len(names))
        worst = [index for index in np.argsort(-errors, kind="stable")[:WORST] if errors[index]]
        rows = [
            [names[i], f"{errors[i]:,}", f"{tried[i]:,}", f"{errors[i] / errors.sum():.0%}"]
            for i in worst
        ]
        if rows and math.isfinite(threshold):
            caption = f"Enrolled speakers with the most {what} near the EER ({threshold:.4g})."
            yield Listing(caption, [["speaker", what, "trials", f"share of all {what}"], *rows])
