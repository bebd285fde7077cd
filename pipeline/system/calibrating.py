"""`segvox calibrate`: fitting a system to a user's own recordings, with or without labels."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ...cluster.errors import InputError
from ...kernels.evaluation.calibration import validated_ratios
from ...kernels.evaluation.metrics import cllr
from ...stages.corpus import write_table
from ...stages.formats.output import Output
from ...stages.layouts.files import is_audio, walk
from ..outside import output_in, write_evaluation
from ..results.assessment import assess
from .calibration import Calibration
from .deciding import ENOUGH_PEERS
from .models import MOST_PEERS, Voice
from .own_trials import OwnTrials
from .recordings import Audio, Source, listed, notes_on_bad_files
from .scoring import Scoring

SCORES = "scores.tsv"


def cllr_of(calibration: Calibration, own: OwnTrials, scoring: Scoring) -> float:
    """The cost of an earlier calibration's ratios on the new trials."""
    trials = own.trials[own.trials.matched]
    assert trials.seconds is not None
    final = scoring.final_scores(trials.scores, trials.seconds)
    standard = calibration.standardised(trials.scores, final, trials.seconds)
    ratios = calibration.line.of_standard(standard, trials.seconds).clip(*calibration.bounds)
    return cllr(ratios[trials.is_target], ratios[~trials.is_target])


def report_outputs(folder: Path) -> tuple[Output, Output]:
    """Claims the scores' file and the report's, and refuses at once if anything would be lost."""
    return Output(folder, "calibrate", [SCORES]), output_in(folder, ())


def write_validation(own: OwnTrials, calibration: Calibration, folder: Path, corpus: str) -> None:
    """Writes each trial's ratio, from a fit without its speakers, and the report on them."""
    trials, names = own.trials[own.trials.matched], own.names[:, own.trials.matched]
    ratios = validated_ratios(trials.scores, trials.speakers, trials.seconds)
    ratios = ratios.clip(*calibration.bounds)
    rows = pd.DataFrame({"model": pd.Categorical(names[0]), "test": pd.Categorical(names[1])})
    labels = np.where(trials.is_target, "target", "nontarget")
    scores, report = report_outputs(folder)
    with scores.replacing() as staging:
        write_table(staging / SCORES, rows.assign(score=ratios, label=labels))
    assessment = assess({"calibrated": ratios}, rows.assign(target=trials.is_target))
    write_evaluation(assessment, report, corpus, calibrated=True)


def unlabelled_voices(
    audio: Audio, read: Callable[[Source], Voice], skip_bad_files: bool
) -> tuple[list[Voice], list[str]]:
    """Reads recordings as nameless voices, evenly from all that are given. Also gives notes."""
    sources = [each for source in listed(audio) for each in _files_at(source)]
    step = -(-len(sources) // MOST_PEERS) or 1
    voices: dict[str, Voice] = {}
    bad, notes = [], []
    for source in (each for first in range(step) for each in sources[first::step]):
        if len(voices) == MOST_PEERS:
            notes.append(f"Used {MOST_PEERS} of the {len(sources):,} recordings, which is enough.")
            break
        try:
            voice = read(source)
        except InputError as error:
            bad.append(str(error))
            continue
        records = tuple(replace(each, source="", text="") for each in voice.audio)
        voices[records[0].sha256] = replace(voice, name=records[0].sha256, audio=records)
    notes += notes_on_bad_files(bad, skip_bad_files)
    if len(voices) < ENOUGH_PEERS:
        raise InputError(
            f"it takes at least {ENOUGH_PEERS} different recordings to show what a line does, and "
            f"there are {len(voices)}. Give 20 or more if you can, each of another person."
        )
    return [*voices.values()], notes


def _files_at(source: Source) -> Sequence[Source]:
    if isinstance(source, str | os.PathLike) and Path(source).is_dir():
        return [*filter(is_audio, walk(Path(source)))]
    return [source]
