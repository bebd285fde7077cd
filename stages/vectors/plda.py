"""Scoring vectors by probabilistic LDA, as inner products."""

import numpy as np
from pydantic import Field

from ...kernels.compensation.plda import Plda
from ..frontend.copies import Copies
from ..items import Arrays
from ..products import Scorer, Vectors
from ..stage import Input
from ..work import Work
from .compensation import (
    NO_SESSIONS,
    CompensationStage,
    CompensationTraining,
    scatter_of,
    with_remark,
)
from .embeddings import OWN_SHRINKAGE, are_pretrained, shrinkage_for
from .transforms import UnitVectors, plda_scorer

PRIOR_SPEAKERS = 12  # for each value in a pretrained vector


class Covariances(CompensationTraining, tag="covariances"):
    vectors: Vectors
    copies: Copies | None
    shrinkage: float | None  # None suits it to the number of speakers

    def train(self, work: Work) -> Arrays:
        scatter = scatter_of(self.vectors, self.copies, work)
        n_values = len(scatter.within)
        if not scatter.shows_sessions:
            spheres = Plda(np.zeros(n_values), np.eye(n_values), np.ones(n_values))
            return {**vars(spheres), **with_remark(f"ranks as cosines do, since {NO_SESSIONS}")}
        if self.shrinkage is None:
            return vars(Plda.fit(scatter, shrinkage=shrinkage_for(scatter, PRIOR_SPEAKERS)))
        # Few speakers span few dimensions, but others will differ in the rest too.
        if (least := 1 - scatter.n_speakers / n_values) > self.shrinkage:
            remark = (
                f"shrinkage is {least:.2f}, since there are only {scatter.n_speakers} speakers "
                f"for {n_values} dimensions"
            )
            return {**vars(Plda.fit(scatter, shrinkage=least)), **with_remark(remark)}
        return vars(Plda.fit(scatter, shrinkage=self.shrinkage))


class PldaStage(CompensationStage):
    """Scores length-normalised vectors by the log-likelihood ratio of probabilistic LDA (PLDA).

    A model is one vector, however many utterances it is made from.
    """

    vectors: Input[Vectors]
    """The stage that makes the vectors to score, which as a rule is an `lda` stage."""
    copies: Input[Copies] | None = None
    """The `augment` stage whose simulated sessions are trained on, beside the background's own."""
    shrinkage: float | None = Field(None, ge=0, le=1)
    """The share by which the within-speaker and between-speaker covariances are shrunk towards
    spheres, which suits small data. By default, it is 0.1 for i-vectors. For an encoder's or
    ready-made vectors it falls as the background grows, and is 0.9 for 260 speakers and 192 values.
    """

    def run(self, work: Work) -> Scorer:
        work.expect(rounds=3)
        vectors, shrinkage = UnitVectors(self.vectors, None), self.shrinkage
        if shrinkage is None and not are_pretrained(vectors):
            shrinkage = OWN_SHRINKAGE
        return plda_scorer(work.keep(Covariances(vectors, self.copies, shrinkage)), vectors)
