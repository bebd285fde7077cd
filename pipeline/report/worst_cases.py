"""The report's section on one system's worst trials and speakers, and where to listen to them."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ...cluster.urls import redact
from ...kernels.long_arrays import parts
from ...stages.corpus import Corpus
from ..results.assessment import Assessment
from .page import Listing, Section

WORST = 10
FILES_NAMED = 3  # of one model or test


def worst_section(assessment: Assessment, corpus: Corpus | None = None) -> Section:
    """Describes the run's result, or else the best system. A corpus adds the recordings."""
    if not assessment.curves:
        return Section("Worst cases", [])
    system = next(name for name in assessment.featured if name in assessment.curves)
    about = f"These are the errors of {system}"
    about += ", whose scores are in scores.tsv." if system == assessment.result else "."
    if corpus:
        about += f" Paths start from {redact(corpus.folder)}."
    listings = *_worst_trials(assessment, system, corpus), *_worst_speakers(assessment, system)
    return Section("Worst cases", [about, *listings])


def _worst_trials(assessment: Assessment, system: str, corpus: Corpus | None) -> Iterator[Listing]:
    scores, is_target = assessment.scores[system], assessment.trials["target"].to_numpy()
    sides = (is_target, 1, "lowest target"), (~is_target, -1, "highest non-target")
    for own, sign, what in sides:
        worst = np.empty(0, int)
        for part in parts(len(scores)):
            values = sign * scores[part]
            edge = sign * scores[worst[-1]] if len(worst) == WORST else np.inf
            found = np.append(worst, part.start + np.flatnonzero(own[part] & (values < edge)))
            worst = found[np.argsort(sign * scores[found], kind="stable")[:WORST]]
        ids = assessment.trials.iloc[worst]
        columns = {
            "model": ids["model"].tolist(),
            "test": ids["test"].tolist(),
            "score": [f"{score:.4g}" for score in scores[worst]],
        }
        if corpus:
            tests = [corpus.tests[name] for name in columns["test"]]
            models = [corpus.models[name] for name in columns["model"]]
            if sign < 0:
                columns["impostor"] = [_speakers(corpus, test) for test in tests]
            columns["test audio"] = [_recordings(corpus, test) for test in tests]
            columns["enrolment audio"] = [_recordings(corpus, model) for model in models]
        caption = f"The {what} scores. Wrong labels show here first."
        yield Listing(caption, [[*columns], *zip(*columns.values(), strict=True)])


def _speakers(corpus: Corpus, utterances: Sequence[str]) -> str:
    names = dict.fromkeys(corpus.utterances["speaker"][name] for name in utterances)
    return ", ".join(name for name in names if name) or "unknown"


def _recordings(corpus: Corpus, utterances: Sequence[str]) -> str:
    """A line for each recording, with its channel and span where the corpus gives them."""
    lines = []
    for name in utterances[:FILES_NAMED]:
        row: Any = corpus.utterances.loc[name]
        parts = [redact(row["path"].removeprefix(f"{corpus.folder}/"))]
        if row["channel"] >= 0:
            parts.append(f"channel {row['channel'] + 1}")
        if not (math.isnan(row["start"]) and math.isnan(row["end"])):
            end = "the end" if math.isnan(row["end"]) else f"{row['end']:.2f} s"
            parts.append(f"{np.nan_to_num(row['start']):.2f} s to {end}")
        lines.append(", ".join(parts))
    if len(utterances) > FILES_NAMED:
        lines.append(f"and {len(utterances) - FILES_NAMED:,} more")
    return "\n".join(lines)


def _worst_speakers(assessment: Assessment, system: str) -> Iterator[Listing]:
    assert assessment.speakers
    names = assessment.speakers.names
    scores, curve = assessment.scores[system], assessment.curves[system]
    threshold = curve.thresholds[np.abs(curve.miss_rates - curve.false_alarm_rates).argmin()]
    is_target, models = assessment.trials["target"].to_numpy(), assessment.speakers.of_trials[0]
    for of_targets, is_wrong, what in (
        (True, np.less, "misses"),
        (False, np.greater_equal, "false alarms"),
    ):
        errors, tried = np.zeros((2, len(names)), int)
        for part in parts(len(scores)):
            own = (is_target[part] == of_targets) & ~np.isnan(scores[part])
            wrong = own & is_wrong(scores[part], threshold)
            errors += np.bincount(models[part][wrong], minlength=len(names))
            tried += np.bincount(models[part][own], minlength=len(names))
        worst = [index for index in np.argsort(-errors, kind="stable")[:WORST] if errors[index]]
        rows = [
            [names[i], f"{errors[i]:,}", f"{tried[i]:,}", f"{errors[i] / errors.sum():.0%}"]
            for i in worst
        ]
        if rows and math.isfinite(threshold):
            caption = (
                f"Enrolled speakers with the most {what} at a threshold of {threshold:.4g}, where "
                "the two error rates are about equal."
            )
            yield Listing(caption, [["speaker", what, "trials", f"share of all {what}"], *rows])
