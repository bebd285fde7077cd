"""Fitting a system's calibration to scored trials."""

import math
from collections.abc import Sequence

import numpy as np

from ...cluster.errors import InputError
from ...kernels.evaluation.calibration import LengthEffects, Line, validated_ratios
from ...kernels.evaluation.fusion import Fusion, fit_fusion
from ...kernels.evaluation.limits import operating_points, ratio_bounds, worth
from ...kernels.evaluation.metrics import ErrorCurve, cllr
from ...stages.scoring.trials import ScoredTrials
from .calibration import (
    Allowance,
    Calibration,
    Coverage,
    Origin,
    Quality,
    bands_and_fits,
    standard_measures,
)

FEWEST_SPEAKERS = 4  # with target trials: two are left out at a time, and two must be left
NARROWEST = 0.55  # of the usual bandwidth. Telephone speech has just under half of a wide band
FIT_DEVIATIONS = 4.5  # within which a recording's fit to the background model is usual
WORST_SHARE = 0.12  # of the channels, on which strangers score as targets do. No threshold helps


def fit_calibration(
    system: str,
    origin: Origin,
    every: ScoredTrials,
    seconds: Sequence[float],
    qualities: Sequence[Quality],
) -> Calibration:
    """Fits it to the matched trials. The others show how strangers of any kind score.

    `seconds` of speech and `qualities` are the measures of some of the trials' recordings.
    """
    trials = every[every.matched]
    is_target, ratios = trials.is_target, _validated(trials)
    line = Line.fitted(trials.scores, trials.speakers, trials.seconds)
    n_counted = worth(trials.speakers[:, ~is_target])
    bounds = ratio_bounds(*by_kind(ratios, trials), n_counted)
    if line.weight <= 0 or cllr(*by_kind(ratios.clip(*bounds), trials)) >= 1:
        raise InputError(
            "the system does not tell these speakers apart: its ratios would be worse than "
            "saying nothing. Check their labels, or give more speakers."
        )
    standard = line.standardised(trials.scores, trials.seconds)
    curve = ErrorCurve.of(*by_kind(line(trials.scores, trials.seconds), trials))
    short, usual = np.percentile(seconds, [5, 50]).round(2).tolist()
    return Calibration(
        system,
        origin,
        speakers=len(np.unique(trials.speakers)),
        targets=int(is_target.sum()),
        nontargets=int((~is_target).sum()),
        speech_seconds=(short, usual),
        bounds=bounds,
        cllr=cllr(*by_kind(ratios.clip(*bounds), trials)),
        min_cllr=curve.min_cllr(),
        eer=curve.eer(),
        points=operating_points(*by_kind(standard, trials), n_counted).tolist(),
        is_of_raw_scores=True,
        unrelated=_unrelated(line, every),
        coverage=_coverage(qualities),
        **vars(line),
    )


def _validated(trials: ScoredTrials) -> np.ndarray:
    """Each trial's ratio, by a fit that saw neither of its speakers."""
    if (n_having := len(np.unique(trials.speakers[0, trials.is_target]))) < FEWEST_SPEAKERS:
        raise InputError(
            f"calibration takes at least {FEWEST_SPEAKERS} speakers with recordings from two "
            f"sessions each, and there are {n_having}."
        )
    try:
        return validated_ratios(trials.scores, trials.speakers, trials.seconds)
    except ValueError:
        raise InputError(
            "calibration takes more speakers: too few of these meet in a trial."
        ) from None


def by_kind(values: np.ndarray, trials: ScoredTrials) -> tuple[np.ndarray, np.ndarray]:
    return values[trials.is_target], values[~trials.is_target]


def _unrelated(line: Line, trials: ScoredTrials) -> tuple[float, float]:
    """The mean and deviation of standard scores, if half of the strangers are of the same sex."""
    strangers = trials[~trials.is_target]
    standard = line.standardised(strangers.scores, strangers.seconds)
    weights = 1 / np.bincount(strangers.matched)[strangers.matched.astype(int)]
    mean = np.average(standard, weights=weights)
    return float(mean), math.sqrt(np.average((standard - mean) ** 2, weights=weights)) or 1.0


def _coverage(recordings: Sequence[Quality]) -> Coverage:
    bands, fits = bands_and_fits(recordings)
    least_band = None
    if bands:
        least_band = float(min(NARROWEST * np.median(bands), 0.9 * np.percentile(bands, 5)))
    if not fits:
        return Coverage(least_band)
    deviation = float(np.std(fits))
    return Coverage(least_band, float(np.mean(fits)) - FIT_DEVIATIONS * deviation, deviation)


def fit_allowance(trials: ScoredTrials, channels: np.ndarray) -> Allowance:
    """Raises ValueError unless there are trials of both kinds."""
    trials = _without_worst_channels(trials, channels)
    is_target, seconds = trials.is_target, trials.seconds
    if seconds is None or is_target.all():
        raise ValueError("there are no non-target trials of known lengths")
    strangers = trials[~is_target]
    measures = tuple(LengthEffects.fitted(s, seconds[:, ~is_target]) for s in strangers.scores)
    inputs = standard_measures(measures, trials.scores, seconds)
    line = fit_fusion(inputs.sum(axis=1, keepdims=True), is_target)
    if line.weights[0] <= 0:
        raise ValueError("targets score no higher than strangers on a shared channel")
    fusion = Fusion(line.weights.repeat(len(measures)), line.offset)
    ratios = fusion(inputs)
    points = operating_points(ratios[is_target], ratios[~is_target], worth(strangers.speakers))
    return Allowance(measures, tuple(fusion.weights.tolist()), fusion.offset, points.tolist())


def _without_worst_channels(trials: ScoredTrials, channels: np.ndarray) -> ScoredTrials:
    strangers = ~trials.is_target
    numbers, places = np.unique(channels[strangers], return_inverse=True)
    means = np.bincount(places, trials.scores[0, strangers]) / np.bincount(places)
    worst = numbers[np.argsort(-means)[: int(WORST_SHARE * len(numbers))]]
    return trials[~np.isin(channels, worst)]
