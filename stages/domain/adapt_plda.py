"""Unsupervised domain adaptation of PLDA."""

from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from ...cluster.errors import InputError
from ...kernels.compensation import domain
from ...kernels.compensation.plda import Plda
from ..items import Arrays, Stored
from ..products import Scorer, Vectors
from ..stage import Input, Stage
from ..ubm.training import require_speech
from ..vectors.compensation import CompensationTraining, VectorSum, sessions
from ..vectors.transforms import PldaVectors, UnitVectors, plda_scorer
from ..work import Work

Method = Literal["excess", "coral", "centre"]


class VectorMoments(VectorSum, tag="vector_moments"):
    def of(self, vectors: np.ndarray, speakers: np.ndarray) -> Arrays:
        rows = vectors.astype(np.float64)
        return {"count": np.array(len(rows)), "sum": rows.sum(axis=0), "squares": rows.T @ rows}


class AdaptedPlda(CompensationTraining, tag="adapted_plda"):
    start: Stored
    vectors: Vectors
    method: Method
    within_share: float
    between_share: float

    def train(self, work: Work) -> Arrays:
        groups = sessions(self.vectors, None, work)
        totals = require_speech(work.total(VectorMoments(self.vectors), groups))
        count, mean = int(totals["count"]), totals["sum"] / totals["count"]
        covariance = totals["squares"] / count - np.outer(mean, mean)
        plda = Plda.from_arrays(self.start.arrays)
        if len(mean) != len(plda.mean):
            raise InputError(
                f"the PLDA model is for vectors of {len(plda.mean)} values, and `vectors` has "
                f"{len(mean)}. Name vectors of the kind that it was trained on."
            )
        if self.method == "centre":
            return vars(replace(plda, mean=mean))
        if self.method == "coral":
            return vars(domain.correlation_aligned(plda, mean, covariance, count))
        shares = {"within_share": self.within_share, "between_share": self.between_share}
        return vars(domain.with_excess_variance(plda, mean, covariance, **shares))


class AdaptPldaStage(Stage):
    """Adapts a PLDA model to the domain of the background's speech, which needs no speakers."""

    plda: Input[Scorer]
    """The stage that made the PLDA model: `plda`, or `read_system` for a trained system's."""
    vectors: Input[Vectors] | None = None
    """The stage that makes the vectors to adapt on and to score, such as a `centre` stage on the
    model's own. By default, they are the model's own."""
    method: Method = "excess"
    """The model takes the domain's mean (`centre`). It may also gain the variance that the domain
    has beyond its own, as in Kaldi's ivector-adapt-plda (`excess`), or take the domain's
    covariance by correlation alignment (`coral`)."""
    within_share: float = Field(0.3, ge=0, le=10)
    """The share of the excess variance that is added within speakers."""
    between_share: float = Field(0.7, ge=0, le=10)
    """The share of the excess variance that is added between speakers."""

    def run(self, work: Work) -> Scorer:
        if not isinstance(side := getattr(self.plda, "models", None), PldaVectors):
            raise InputError(
                "the setting `plda` of an `adapt_plda` stage names scores that are not a PLDA "
                "model's own. Name the `plda` stage itself, and normalise after adapting."
            )
        work.expect(rounds=3)
        vectors = UnitVectors(self.vectors, None) if self.vectors else side.vectors
        shares = self.within_share, self.between_share
        adapted = work.keep(AdaptedPlda(side.learnt, vectors, self.method, *shares))
        return plda_scorer(adapted, vectors)
