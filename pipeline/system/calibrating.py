"""`segvox calibrate`: fitting a system to a user's own recordings, with or without labels."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ...cluster.errors import InputError
from ...cluster.urls import redact
from ...kernels.evaluation.calibration import validated_ratios
from ...kernels.evaluation.metrics import cllr
from ...stages.corpus import write_table
from ...stages.formats.output import Output
from ..outside import output_in, write_evaluation
from ..results.assessment import assess
from ..results.folder import SCORES
from .answers import Validation
from .audio_files import audio_at
from .calibration import Calibration
from .deciding import ENOUGH_PEERS, Decider
from .fitting import by_kind, fit_calibration
from .loading import Manifest
from .own_trials import Choices, own_trials
from .recordings import Audio, AudioOptions, listed, notes_on_bad_files
from .roster import MOST_PEERS
from .scoring import Voice


def calibrate(
    manifest: Manifest, decider: Decider, corpus: str, choices: Choices, folder: Path
) -> Validation:
    """Replaces the calibration, and writes the trials' ratios and the report into `folder`."""
    scores, report = Output(folder, "calibrate", [SCORES]), output_in(folder, ())
    own = own_trials(decider.scoring, corpus, manifest.trained_on(), choices)
    new = fit_calibration(manifest.digest, "your own recordings", own.trials, *own.sample)
    trials, names, before = own.trials[own.trials.matched], own.names[:, own.trials.matched], None
    assert trials.seconds is not None
    with suppress(InputError):  # this is also the cure for a damaged one
        if old := Calibration.read(manifest):
            _, ratios = replace(decider, calibration=old).calibrated(trials.scores, trials.seconds)
            before = cllr(*by_kind(ratios.clip(*old.bounds), trials))
    ratios = validated_ratios(trials.scores, trials.speakers, trials.seconds).clip(*new.bounds)
    rows = pd.DataFrame({"model": pd.Categorical(names[0]), "test": pd.Categorical(names[1])})
    labels = np.where(trials.is_target, "target", "nontarget")
    with scores.replacing() as staging:
        write_table(staging / SCORES, rows.assign(score=ratios, label=labels))
    assessment = assess({"calibrated": ratios}, rows.assign(target=trials.is_target))
    write_evaluation(assessment, report, redact(corpus), calibrated=True)
    new.write(manifest.folder)
    return Validation(new, before, tuple(own.notes), str(folder))


def keep_unlabelled(
    decider: Decider, audio: Audio, options: AudioOptions, skip_bad_files: bool
) -> tuple[int, tuple[str, ...]]:
    """Keeps nameless voices, evenly from all the recordings. Gives their number, and notes."""
    if not (decider.calibration and decider.calibration.unrelated):
        raise InputError(
            "the system has no calibration that unlabelled recordings can correct. Export its "
            "run again, or run `segvox calibrate --corpus`."
        )
    sources = [each for source in listed(audio) for each in audio_at(source)]
    step = -(-len(sources) // MOST_PEERS) or 1
    voices: dict[str, Voice] = {}
    bad, notes = [], []
    for source in (each for first in range(step) for each in sources[first::step]):
        if len(voices) == MOST_PEERS:
            notes.append(f"Used {MOST_PEERS} of the {len(sources):,} recordings, which is enough.")
            break
        try:
            voice = decider.voice("", source, options, {})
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
    decider.unlabelled.replace_all([*voices.values()])
    return len(voices), tuple(notes)
