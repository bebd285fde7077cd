"""The stricter test for a trial whose two sides may share a channel that nothing shows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ...kernels.evaluation.calibration import LengthEffects
from ...kernels.evaluation.fusion import Fusion, fit_fusion
from ...kernels.evaluation.limits import operating_points, worth
from ...stages.scoring.trials import ScoredTrials

LENIENCE = 1.0  # times the rate of false alarms that is asked for, over all simulated channels


@dataclass(frozen=True)
class Allowance:
    """A likelihood ratio against strangers who share the speaker's channel.

    It fuses the score with its `similarities`, each in deviations from those of such strangers.
    """

    measures: tuple[LengthEffects, ...]
    weights: tuple[float, ...]
    offset: float
    points: list[list[float]]  # see `operating_points`

    @classmethod
    def fitted(cls, trials: ScoredTrials) -> Self:
        """Raises ValueError unless there are trials of both kinds."""
        is_target, seconds = trials.is_target, trials.seconds
        if seconds is None or is_target.all():
            raise ValueError("there are no non-target trials of known lengths")
        strangers = trials[~is_target]
        measures = tuple(LengthEffects.fitted(s, seconds[:, ~is_target]) for s in strangers.scores)
        inputs = _standardised(measures, trials.scores, seconds)
        fusion = fit_fusion(inputs, is_target)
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


def _standardised(
    measures: tuple[LengthEffects, ...], scores: np.ndarray, seconds: np.ndarray
) -> np.ndarray:
    own = zip(measures, scores, strict=True)
    return np.column_stack([measure.standardised(values, seconds) for measure, values in own])
