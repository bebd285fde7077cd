"""The stricter test for a trial whose two sides may share a channel that nothing shows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ...kernels.evaluation.calibration import LengthEffects
from ...kernels.evaluation.fusion import Fusion, fit_fusion
from ...kernels.evaluation.limits import operating_points, worth
from ...stages.scoring.trials import ScoredTrials

LENIENCE = 1.5  # times the rate of false alarms that is asked for, over the simulated channels
WORST_SHARE = 0.12  # of the channels, on which strangers score as targets do. No threshold helps


@dataclass(frozen=True)
class Allowance:
    """A likelihood ratio against strangers who share the speaker's channel.

    It adds the score and its `similarities`, each in deviations from those of such strangers.
    Their weights are equal, since fitted ones follow the few strongest channels.
    """

    measures: tuple[LengthEffects, ...]
    weights: tuple[float, ...]
    offset: float
    points: list[list[float]]  # see `operating_points`

    @classmethod
    def fitted(cls, trials: ScoredTrials, channels: np.ndarray) -> Self:
        """Raises ValueError unless there are trials of both kinds."""
        trials = _without_worst_channels(trials, channels)
        is_target, seconds = trials.is_target, trials.seconds
        if seconds is None or is_target.all():
            raise ValueError("there are no non-target trials of known lengths")
        strangers = trials[~is_target]
        measures = tuple(LengthEffects.fitted(s, seconds[:, ~is_target]) for s in strangers.scores)
        inputs = _standardised(measures, trials.scores, seconds)
        line = fit_fusion(inputs.sum(axis=1, keepdims=True), is_target)
        if line.weights[0] <= 0:
            raise ValueError("targets score no higher than strangers on a shared channel")
        fusion = Fusion(line.weights.repeat(len(measures)), line.offset)
        ratios = fusion(inputs)
        points = operating_points(ratios[is_target], ratios[~is_target], worth(strangers.speakers))
        return cls(measures, tuple(fusion.weights.tolist()), fusion.offset, points.tolist())

    @classmethod
    def of(cls, fields: Mapping[str, Any]) -> Self:
        measures = tuple(map(LengthEffects.of, fields["measures"]))
        return cls(measures, tuple(fields["weights"]), fields["offset"], fields["points"])

    def log_ratios(self, scores: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """`scores` is (measures, trials)."""
        fusion = Fusion(np.array(self.weights), self.offset)
        return fusion(_standardised(self.measures, scores, seconds))

    def threshold(self, rate: float) -> float:
        """For a rate of false alarms, or for the lowest that the trials show."""
        shown = [point for point in self.points if point[0] <= LENIENCE * rate]
        return (shown or self.points[:1])[-1][1]


def _without_worst_channels(trials: ScoredTrials, channels: np.ndarray) -> ScoredTrials:
    strangers = ~trials.is_target
    numbers, places = np.unique(channels[strangers], return_inverse=True)
    means = np.bincount(places, trials.scores[0, strangers]) / np.bincount(places)
    worst = numbers[np.argsort(-means)[: int(WORST_SHARE * len(numbers))]]
    return trials[~np.isin(channels, worst)]


def _standardised(
    measures: tuple[LengthEffects, ...], scores: np.ndarray, seconds: np.ndarray
) -> np.ndarray:
    own = zip(measures, scores, strict=True)
    return np.column_stack([measure.standardised(values, seconds) for measure, values in own])
