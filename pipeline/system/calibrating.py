"""`segvox calibrate`: fitting a system to a user's own labelled recordings."""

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
from .calibration import Calibration
from .deciding import Decider
from .fitting import by_kind, fit_calibration
from .loading import Manifest
from .own_trials import Choices, own_trials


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
