"""An assessment in words and rounded tables, for the terminal and the report alike."""

import math
from collections.abc import Collection, Sequence

from .assessment import FEWEST_SPEAKERS, Assessment, PairedTest, Result
from .subsets import SAME_PHONE

SMALL_LOSS, LARGE_LOSS = 0.05, 0.15  # bits of Cllr above its least; a rule of thumb
FEW_TARGETS = 100

Rows = list[list[str]]  # the first is the header


def summary(
    assessment: Assessment, *, calibrated: Collection[str] = (), all_costs: bool = False
) -> str:
    """The ranked systems as plain text. `calibrated` names those that give likelihood ratios.

    With `all_costs`, the actual DCF and Cllr of the others are shown too.
    """
    rows = ranking(assessment, assessment.scores if all_costs else calibrated)
    return "\n".join([as_text(rows), "", *remarks(assessment, calibrated)])


def as_text(rows: Rows) -> str:
    """Columns padded to line up, with no control codes from users' ids."""
    rows = [[cell if cell.isprintable() else repr(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def ranking(assessment: Assessment, calibrated: Collection[str] = ()) -> Rows:
    ranked = assessment.ranked
    if not assessment.curves:
        counts = ([r.system, f"{r.trials - r.unscored:,}", f"{r.unscored:,}"] for r in ranked)
        return [["system", "scored", "unscored"], *counts]
    against_best = {
        each.system: verdict(each)
        for each in assessment.comparisons
        if each.against == ranked[0].system and each.metric == "eer_percent"
    }
    header = ["system", "EER %", "minDCF", "equalised minDCF"]
    header += ["actual DCF", "equalised actual DCF", "Cllr", "unscored", "EER against the best"]
    rows = [header]
    for result in ranked:
        as_ratios = (result.actual_dcf, result.equalised_actual_dcf, result.cllr)
        costs = [number(result.equalised_min_dcf, 3)]
        costs += [number(value, 3) if result.system in calibrated else "" for value in as_ratios]
        unscored = f"{result.unscored:,}" if result.unscored else ""
        against = against_best.get(result.system, "")
        rows.append([result.system, *error_cells(result), *costs, unscored, against])
    return without_empty_columns(rows)


def splits(assessment: Assessment) -> Rows:
    equalised = ["equalised minDCF"] if assessment.equalised_by else []
    rows = [
        ["subset", "system", "EER %", "minDCF", *equalised, "targets", "non-targets", "speakers"]
    ]
    for result in assessment.splits:
        counts = (f"{count:,}" for count in (result.targets, result.nontargets, result.speakers))
        costs = [number(result.equalised_min_dcf, 3)] if equalised else []
        rows.append([result.subset, result.system, *error_cells(result), *costs, *counts])
    return rows


def remarks(assessment: Assessment, calibrated: Collection[str] = ()) -> list[str]:
    """What the numbers rest on, and why any are missing."""
    best, costs, lines = assessment.ranked[0], assessment.costs, []
    if assessment.speakers is None:
        lines.append(f"The {best.trials:,} trials have no labels, so there are no error rates.")
    elif not assessment.curves:
        lines.append(
            f"There are {best.targets:,} target and {best.nontargets:,} non-target trials with "
            "scores. Error rates need both kinds."
        )
    else:
        intervals = "Brackets are 95% intervals over speakers."
        if best.speakers < FEWEST_SPEAKERS:
            intervals = f"Intervals and comparisons need {FEWEST_SPEAKERS}."
        lines += [
            f"{basis(best)} {intervals}",
            f"The EER is interpolated. The DCF is normalised: a miss costs {costs.miss:g}, a false "
            f"alarm {costs.false_alarm:g}, target prior "
            f"{' and '.join(f'{prior:g}' for prior in costs.priors)}.",
        ]
    if assessment.curves and assessment.equalised_by:
        lines.append(
            "In the equalised costs, NIST's primary ones, each combination of "
            f"{', '.join(assessment.equalised_by)} counts equally."
        )
    lines += _on_telephones(assessment)
    lines += [
        f"The sign of {result.system!r} looks reversed: targets score lower than non-targets. If "
        f"its scores are distances, negate them, for an EER near {100 - result.eer_percent:.2f}%."
        for result in assessment.ranked
        if result.eer_low > 50 or result.eer_percent >= 60
    ]
    lines += [
        calibration_verdict(result)
        for result in assessment.ranked
        if result.system in calibrated and result.cllr >= 1
    ]
    if assessment.curves and any(result.unscored for result in assessment.ranked):
        lines.append(
            "Unscored trials are left out of a system's error rates, which may flatter it."
        )
        if assessment.comparisons:
            common = assessment.comparisons[0].trials
            lines.append(f"Systems are compared on the {common:,} trials that all of them scored.")
        elif len(assessment.curves) > 1:
            lines.append("Too few trials were scored by all the systems to compare them.")
    return lines


def basis(result: Result) -> str:
    """Says how many trials and speakers a result rests on."""
    return (
        f"{result.targets:,} target and {result.nontargets:,} non-target trials; "
        f"{result.speakers:,} target speakers."
    )


def _on_telephones(assessment: Assessment) -> list[str]:
    best = assessment.ranked[0]
    own = {result.subset: result for result in assessment.splits if result.system == best.system}
    same, other = (own.get(f"{SAME_PHONE}={answer}") for answer in ("yes", "no"))
    if not same or not same.targets:
        return []
    remark = (
        f"{same.targets / best.targets:.0%} of the target trials use the enrolment's telephone, "
        "which makes them easier."
    )
    if other and not math.isnan(other.eer_percent):
        remark += f" On other telephones, {best.system} has an EER of {other.eer_percent:.2f}%."
    return [remark]


def calibration_verdict(result: Result) -> str:
    """Says in words how far a system's likelihood ratios can be taken at face value."""
    loss = result.cllr - result.min_cllr
    costs = f"Cllr is {result.cllr:.3f}, and would be {result.min_cllr:.3f} at best"
    if result.targets < FEW_TARGETS:
        costs += f" (a best that {result.targets} target trials flatter)"
    if result.cllr >= 1:
        return (
            f"{result.system} is not calibrated for these trials: {costs}. From 1 up, taking its "
            "scores as likelihood ratios is no better than saying nothing."
        )
    if loss <= SMALL_LOSS:
        return f"{result.system} is well calibrated on these trials: {costs}."
    if loss <= LARGE_LOSS:
        return f"{result.system} is roughly calibrated on these trials: {costs}."
    return (
        f"{result.system} is poorly calibrated on these trials: {costs}. Calibrate it on speech "
        "like this before you rely on its ratios."
    )


def verdict(comparison: PairedTest) -> str:
    word = "worse" if comparison.difference > 0 else "better"
    found = f"{comparison.difference:+.2f} [{comparison.low:+.2f}, {comparison.high:+.2f}]"
    return f"{found} {word if comparison.differs else 'no clear difference'}"


def error_cells(result: Result) -> list[str]:
    return [
        _with_interval((result.eer_percent, result.eer_low, result.eer_high), 2),
        _with_interval((result.min_dcf, result.min_dcf_low, result.min_dcf_high), 3),
    ]


def number(value: float, decimals: int) -> str:
    return "" if math.isnan(value) else f"{value:.{decimals}f}"


def without_empty_columns(rows: Rows) -> Rows:
    filled = [any(column[1:]) for column in zip(*rows, strict=True)]
    return [[cell for cell, kept in zip(row, filled, strict=True) if kept] for row in rows]


def _with_interval(values: Sequence[float], decimals: int) -> str:
    value, low, high = (number(each, decimals) for each in values)
    return f"{value} [{low}, {high}]" if low else value
