"""The calibration that a system is exported with, from held-out background speakers."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...stages.data.utterances import singly
from ...stages.products import Scorer
from ...stages.scoring.calibration import ANY_CHANNEL, HeldOutFit, calibrate
from ...stages.scoring.held_out import folds, on_trial
from ...stages.scoring.quality import SpeechSeconds, quality_measures
from ...stages.scoring.scorers import Calibrated
from ...stages.scoring.trials import ScoredTrials
from ...stages.work import Work
from .calibration import Calibration, Coverage, Quality
from .fitting import fit_allowance, fit_calibration
from .scoring import last_calibration, uncalibrated
from .shared_trials import SharedTrials, shared_trials

RECORDINGS_MEASURED = 200
TELEPHONE_BAND = 3400  # Hz


def first_calibration(work: Work, scorer: Scorer, system: str) -> Calibration:
    """Keeps the line of the recipe's `calibrate` stage, if it has one that allows for lengths."""
    if (calibrated := last_calibration(scorer)) and calibrated.lengths:
        work = work.selecting(calibrated.trained.selection)
    else:
        calibrated = calibrate(work, uncalibrated(scorer))
    trials = ScoredTrials.from_arrays(calibrated.trained.arrays)
    origin = "held-out background speakers"
    calibration = fit_calibration(system, origin, trials, *_sample(work, calibrated.raw))
    coverage = calibration.coverage
    if not (coverage and coverage.least_band):  # there is no audio to pass through a channel
        return calibration
    return with_allowance(calibration, trials_through_channels(work, calibrated, coverage))


def trials_through_channels(work: Work, calibrated: Calibrated, coverage: Coverage) -> SharedTrials:
    training, raw = calibrated.trained.training, calibrated.raw
    copies = training.copies if isinstance(training, HeldOutFit) else ANY_CHANNEL
    held_out = folds(on_trial(work, raw, copies, lengths=True), raw, work)
    fit = quality_measures(raw).get("fit")
    return shared_trials(held_out, fit, narrow=(coverage.least_band or 0) < TELEPHONE_BAND)


def with_allowance(calibration: Calibration, shared: SharedTrials) -> Calibration:
    """Adds the allowance, and extends the coverage to the channels that it was fitted on."""
    with suppress(ValueError):  # the speakers are too few to share any
        allowance = fit_allowance(shared.trials, shared.channels)
        coverage = calibration.coverage
        if coverage and coverage.least_fit is not None and shared.fits.size:
            least = float(np.percentile(shared.fits[1], 1)) - (coverage.fit_deviation or 0)
            coverage = replace(coverage, least_fit=min(coverage.least_fit, least))
        return replace(calibration, allowance=allowance, coverage=coverage)
    return calibration


def _sample(work: Work, scorer: Scorer) -> tuple[list[float], list[Quality]]:
    """Measures the speech and the quality of some of the background's recordings."""
    background = work.data.background
    groups = singly(background[:: len(background) // RECORDINGS_MEASURED + 1])
    work = work.on(work.data, reports_problems=False)
    seconds = [group[0].seconds for group in groups]
    if speech := SpeechSeconds.of(scorer):
        seconds = [float(each["seconds"]) for each in work.values(speech, groups) if each]
    measured = {name: work.values(each, groups) for name, each in quality_measures(scorer).items()}
    qualities: list[Quality] = [
        {name: value for name, values in measured.items() if (value := values[at]) is not None}
        for at in range(len(groups))
    ]
    return seconds, qualities
