"""Likelihood ratios from the statistics behind supervectors, for backgrounds with no cohort."""

from typing import Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from ...kernels.estimation import Parameter
from ...kernels.evaluation.fusion import Fusion
from ..products import Scorer
from ..stage import Input, Stage
from ..ubm.adaptation import SpeakerModels
from ..ubm.inner_products import InnerProducts, ModelVectors, StatisticsVectors, Supervectors
from ..vectors.concatenate import Weights, checked_weights
from ..work import Work
from .scorers import Fused

RELEVANCE_GROWTH = 3.0


class RatioStage(Stage):
    """Adds up the log-likelihood ratios of the models behind several supervectors.

    Unlike their cosine, this needs no cohort, so it suits a background of few speakers.
    """

    vectors: list[Input[Supervectors]] = Field(min_length=1)
    """The `supervectors` stages whose UBMs and statistics are used."""
    weights: Weights = None
    """The weight of each one's ratio. By default, they are equal."""
    relevance: PositiveFloat = 32
    """MAP's relevance factor. For a long enrolment, it rises to three times the frames of an
    average state."""

    @model_validator(mode="after")
    def _has_a_weight_for_each(self) -> Self:
        checked_weights(self.weights, len(self.vectors))
        return self

    def run(self, work: Work) -> Scorer:
        work.expect(rounds=2 * len(self.vectors))
        weights = np.array(checked_weights(self.weights, len(self.vectors)))
        return Fused(tuple(map(self._ratio, self.vectors)), Fusion(weights, 0.0), fitted=False)

    def _ratio(self, vectors: Supervectors) -> Scorer:
        statistics = vectors.evidence
        update: frozenset[Parameter] = frozenset({"midpoints"})
        speakers = SpeakerModels(statistics, update, self.relevance, RELEVANCE_GROWTH, None, 1, 1.0)
        models = ModelVectors(speakers, statistics.search.weight_scale)
        return InnerProducts(models, StatisticsVectors(statistics, speakers.update))
