"""The sections that need only scores and trials, and so serve a run and `evaluate` alike."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np

from ...stages.data.system_scores import scores_where
from ..results import summary
from ..results.assessment import LEADERS, MOST_IN_ALL_PAIRS, Assessment
from ..results.summary import basis
from .error_figures import (
    Variant,
    det_figure,
    interval_figure,
    measured,
    sweep_figures,
    system_looks,
)
from .looks import Looks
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
MOST_CORRELATED = 500_000  # trials of each class
TERMS = (
    "The EER, or equal error rate, is the rate at the threshold where misses and false alarms are "
    "equally frequent. The DCF, or detection cost function, weighs the two by their costs: minDCF "
    "is its value at the best threshold, and the actual DCF at the one that likelihood ratios "
    "imply. Cllr, the log-likelihood-ratio cost, judges such ratios at all thresholds, in bits. "
    "For all of them, lower is better."
)


def score_sections(
    assessment: Assessment,
    *,
    calibrated: Collection[str] = (),
    variants: Mapping[str, Variant] | None = None,
    looks: Looks | None = None,
) -> list[Section]:
    """Makes the sections on scores. `calibrated` names the systems that give log ratios."""
    remarks = " ".join(summary.remarks(assessment, calibrated))
    ranking = [_ranking(assessment, calibrated), remarks]
    if not assessment.curves:
        return [Section("Ranking", ranking), _distributions(assessment)]
    looks = looks or system_looks(assessment, variants)
    return [
        Section("Ranking", [*ranking, TERMS]),
        Section(
            "Error curves", [det_figure(assessment, looks), interval_figure(assessment, looks)]
        ),
        Section("Sweeps", list(sweep_figures(assessment, variants or {}, looks))),
        _conditions(assessment),
        _distributions(assessment),
        _evidence(assessment, calibrated),
        Section("Agreement", list(_scatters(assessment))),
    ]


def _ranking(assessment: Assessment, calibrated: Collection[str]) -> Listing:
    rows = summary.ranking(assessment, calibrated)
    for row in rows[1:]:
        row[0] += " (result)" if row[0] == assessment.result else ""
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
    if not any(beaten.values()):
        caption += " Here no system beats another."
    if len(assessment.curves) > MOST_IN_ALL_PAIRS:
        caption += f" So many systems are compared with the best {LEADERS} alone."
    return Listing(caption, summary.without_empty_columns([header, *body]))


def _runs(ranks: list[int]) -> str:
    """[2, 4, 5, 6] as "2, 4–6"."""
    starts = sorted(rank for rank in ranks if rank - 1 not in ranks)
    ends = sorted(rank for rank in ranks if rank + 1 not in ranks)
    return ", ".join(f"{a}–{b}" if a < b else f"{a}" for a, b in zip(starts, ends, strict=True))


def _conditions(assessment: Assessment) -> Section:
    header, *rows = summary.splits(assessment)
    leaders = assessment.featured[:OPEN]
    parts = ([row for row in rows if (row[1] in leaders) == first] for first in (True, False))
    caption = "A blank means too few trials or speakers. Every row is in results.tsv."
    return Section("Conditions", *([Listing(caption, [header, *p])] if p else [] for p in parts))


def _classes(assessment: Assessment, system: str) -> tuple[np.ndarray, np.ndarray]:
    """The system's scores of targets, and of the rest."""
    scores = assessment.scores[system]
    is_target = np.asarray(assessment.trials.get("target", False))
    scored = ~np.isnan(scores)
    return scores[scored & is_target], scores_where(scores, scored & ~is_target)


def _distributions(assessment: Assessment) -> Section:
    figures = []
    for result in map(assessment.overall.__getitem__, assessment.featured):
        if scored := result.trials - result.unscored:
            rests_on = basis(result) if assessment.speakers else f"{scored:,} trials."
            name = result.system
            figures.append(histogram_figure(name, *_classes(assessment, name), rests_on))
    return Section("Scores", figures[:OPEN], figures[OPEN:])


def _evidence(assessment: Assessment, calibrated: Collection[str]) -> Section:
    ratios = np.log([1, 10, 100])
    header = ["system", "Cllr", "minCllr", "targets under 1", "under 1/10", "under 1/100"]
    rows, figures = [[*header, "non-targets from 1", "from 10", "from 100"]], []
    verdicts = []
    for result in map(assessment.overall.__getitem__, assessment.featured):
        if result.system in calibrated and result.system in assessment.curves:
            verdicts.append(summary.calibration_verdict(result))
            targets, nontargets = _classes(assessment, result.system)
            rates = [*(1 - accepted(targets, -ratios)), *accepted(nontargets, ratios)]
            costs = f"{result.cllr:.3f}", f"{result.min_cllr:.3f}"
            rows.append([result.system, *costs, *(f"{rate:.2%}" for rate in rates)])
            for figure in (tippett_figure, bayes_error_figure):
                figures.append(figure(result.system, targets, nontargets, basis(result)))
    caption = (
        "Rates of misleading evidence: likelihood ratios on the wrong side. minCllr is the Cllr "
        "after the best calibration that keeps the scores' order."
    )
    blocks = [*verdicts[:OPEN], Listing(caption, rows), *figures[:2]]
    return Section("Calibration", blocks if figures else [], figures[2:])


def _scatters(assessment: Assessment) -> Iterator[Content]:
    best, *others = measured(assessment)
    is_target = assessment.trials["target"].to_numpy()
    for other in others[:OPEN]:
        names, scores = (best.system, other.system), assessment.scores
        scored = ~(np.isnan(scores[best.system]) | np.isnan(scores[other.system]))
        samples = [
            evenly(np.flatnonzero(scored & k), MOST_CORRELATED) for k in (is_target, ~is_target)
        ]
        classes = [np.array([scores[name][chosen] for name in names]) for chosen in samples]
        rests_on = (
            f"Correlations are over {classes[0].shape[1]:,} target and {classes[1].shape[1]:,} "
            f"non-target trials; {best.speakers:,} target speakers."
        )
        yield scatter_figure(names, classes[0], classes[1], rests_on)
