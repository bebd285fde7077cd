"""From scores to log-likelihood ratios, allowing for the amount of speech on both sides.

Non-target scores move and spread with the seconds of speech in the model and in the test, so one
threshold would give each length another rate of false alarms. Scores are therefore first measured
in deviations from the non-targets of their own lengths, and the line is fitted to that.

`seconds` and `speakers` are (2, trials): the model's, and then the test's.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .fusion import Fusion, cross_validated, fit_fusion

HALF_RELIABLE = 10.0  # seconds of speech, at which a voice and its words vary about equally
USUAL_SPREAD = 0.15  # of reliabilities. Over a much narrower range, no slope is learnt
RIDGE = 0.05
LEAST_DEVIATION = 0.5  # of the one at middling lengths
ENOUGH_SPEAKERS = 12  # with target trials, to learn how much weaker short targets are
FOLDS = 5


def reliability(seconds: np.ndarray) -> np.ndarray:
    """Rises from 0 to 1 with the speech, as does a vector's cosine with that of endless speech."""
    return np.sqrt(seconds / (seconds + HALF_RELIABLE))


@dataclass(frozen=True)
class LengthEffects:
    """The mean and the deviation of non-target scores, each bilinear in the sides' reliability."""

    least: tuple[float, float]  # reliabilities. Less speech counts as the least that was seen
    centre: tuple[float, float]
    means: tuple[float, ...]
    deviations: tuple[float, ...]

    @classmethod
    def fitted(cls, nontargets: np.ndarray, seconds: np.ndarray) -> Self:
        sides = reliability(seconds)
        least, centre = tuple(sides.min(axis=1).tolist()), tuple(sides.mean(axis=1).tolist())
        terms = cls(least, centre, (), ())._terms(seconds)
        products = terms @ terms.T / len(nontargets) + np.diag([0, RIDGE, RIDGE, RIDGE])
        means = np.linalg.solve(products, terms @ nontargets / len(nontargets))
        distances = np.abs(nontargets - means @ terms) * math.sqrt(math.pi / 2)
        deviations = np.linalg.solve(products, terms @ distances / len(nontargets))
        deviations[0] = deviations[0] or 1  # where all scores are equal
        return cls(least, centre, tuple(means.tolist()), tuple(deviations.tolist()))

    @classmethod
    def of(cls, fields: Mapping[str, Any]) -> Self:
        """From its fields as lists or as arrays."""
        return cls(*(tuple(map(float, fields[name])) for name in cls.__dataclass_fields__))  # pyright: ignore[reportArgumentType]

    def standardised(self, scores: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        terms = self._terms(seconds).T
        means = Fusion(np.array(self.means), 0)(terms)
        deviations = Fusion(np.array(self.deviations), 0)(terms)
        return (scores - means) / np.maximum(deviations, LEAST_DEVIATION * self.deviations[0])

    def shortness(self, seconds: np.ndarray) -> np.ndarray:
        """Is 1 for endless speech on both sides, and grows as either shrinks."""
        return 1 / self._reliabilities(seconds).prod(axis=0)

    def _reliabilities(self, seconds: np.ndarray) -> np.ndarray:
        return np.maximum(reliability(seconds), np.array(self.least)[:, None])

    def _terms(self, seconds: np.ndarray) -> np.ndarray:
        model, test = (self._reliabilities(seconds) - np.array(self.centre)[:, None]) / USUAL_SPREAD
        return np.stack([np.ones_like(model), model, test, model * test])


@dataclass(frozen=True)
class Line:
    """A log-likelihood ratio is `weight * standard score + shortness * its measure + offset`.

    Without `lengths`, the standard score is the score itself.
    """

    weight: float
    offset: float
    lengths: LengthEffects | None = None
    shortness: float = 0.0

    @classmethod
    def fitted(cls, scores: np.ndarray, speakers: np.ndarray, seconds: np.ndarray | None) -> Self:
        """Raises ValueError unless there are trials of both kinds."""
        is_target = speakers[0] == speakers[1]
        if seconds is None or is_target.all():
            fusion = fit_fusion(scores[:, None], is_target)
            return cls(float(fusion.weights[0]), fusion.offset)
        lengths = LengthEffects.fitted(scores[~is_target], seconds[:, ~is_target])
        inputs = np.stack([lengths.standardised(scores, seconds), lengths.shortness(seconds)], 1)
        if len(np.unique(speakers[0, is_target])) >= ENOUGH_SPEAKERS:
            fusion = fit_fusion(inputs, is_target)
            if fusion.weights[1] > 0:  # less speech cannot make a low score more telling
                return cls(
                    float(fusion.weights[0]), fusion.offset, lengths, float(fusion.weights[1])
                )
        fusion = fit_fusion(inputs[:, :1], is_target)
        return cls(float(fusion.weights[0]), fusion.offset, lengths)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        lengths = LengthEffects.of(arrays) if "means" in arrays else None
        weight, offset = float(arrays["weights"][0]), float(arrays["offset"])
        return cls(weight, offset, lengths, float(arrays.get("shortness", 0)))

    def to_arrays(self) -> dict[str, np.ndarray]:
        fields: dict[str, Any] = {"weights": [self.weight], "offset": self.offset}
        if self.lengths:
            fields |= {**vars(self.lengths), "shortness": self.shortness}
        return {name: np.array(values) for name, values in fields.items()}

    def standardised(self, scores: np.ndarray, seconds: np.ndarray | None) -> np.ndarray:
        if self.lengths and seconds is not None:
            return self.lengths.standardised(scores, seconds)
        return scores

    def of_standard(self, standard: np.ndarray, seconds: np.ndarray | None) -> np.ndarray:
        ratios = self.offset + self.weight * standard
        if self.lengths and seconds is not None:
            return ratios + self.shortness * self.lengths.shortness(seconds)
        return ratios

    def __call__(self, scores: np.ndarray, seconds: np.ndarray | None) -> np.ndarray:
        return self.of_standard(self.standardised(scores, seconds), seconds)


def validated_ratios(
    scores: np.ndarray, speakers: np.ndarray, seconds: np.ndarray | None
) -> np.ndarray:
    """Gives each trial's ratio by a line that saw neither of its speakers, or raises ValueError."""

    def ratios(fitted: np.ndarray, applied: np.ndarray) -> np.ndarray:
        known, new = (None if seconds is None else seconds[:, at] for at in (fitted, applied))
        return Line.fitted(scores[fitted], speakers[:, fitted], known)(scores[applied], new)

    # Those with target trials come first, so that each fold has its share of them.
    lacks_targets = ~np.isin(np.arange(speakers.max() + 1), speakers[0, speakers[0] == speakers[1]])
    places = np.argsort(np.argsort(lacks_targets, kind="stable"))
    return cross_validated(ratios, places[speakers], FOLDS)
