"""Scoring vectors by probabilistic LDA, as inner products."""

from typing import Literal

import numpy as np
from pydantic import Field

from ...cluster.packs import Arrays
from ...kernels.compensation.plda import Plda
from ..items import Item, Stored
from ..models.vectors import InnerProducts
from ..products import Scorer, Vectors
from ..sessions.copies import Copies
from ..sessions.lessons import NO_SESSIONS, Lesson, learn, remarking, scatter_of
from ..stage import Input, Stage
from ..work import Work
from .cosine import UnitVectors


class Covariances(Lesson):
    vectors: Vectors
    copies: Copies | None
    shrinkage: float

    def train(self, work: Work) -> Arrays:
        scatter = scatter_of(self.vectors, self.copies, work)
        n_values = len(scatter.within)
        if not scatter.shows_sessions:
            spheres = Plda(np.zeros(n_values), np.eye(n_values), np.ones(n_values))
            return {**vars(spheres), **remarking(f"ranks as cosines do, since {NO_SESSIONS}")}
        # Few speakers span few dimensions, but others will differ in the rest too.
        if (least := 1 - scatter.n_speakers / n_values) > self.shrinkage:
            remark = (
                f"shrinkage is {least:.2f}, since there are only {scatter.n_speakers} speakers "
                f"for {n_values} dimensions"
            )
            return {**vars(Plda.fit(scatter, shrinkage=least)), **remarking(remark)}
        return vars(Plda.fit(scatter, shrinkage=self.shrinkage))


class PldaVectors(Vectors):
    learnt: Stored
    vectors: Vectors
    side: Literal["model", "test"]

    def compute(self, item: Item) -> Arrays:
        plda = Plda(*(self.learnt.arrays[name] for name in ("mean", "axes", "between")))
        laid_out = plda.as_model if self.side == "model" else plda.as_test
        return {"vector": laid_out(item[self.vectors]["vector"]).astype(np.float32)}


class PldaStage(Stage):
    """Scores vectors, at length 1, by the likelihood ratio of one speaker to two.

    A model is one vector, however many utterances it is made from.
    """

    vectors: Input[Vectors]
    """As a rule, from an `lda` stage."""
    copies: Input[Copies] | None = None
    """Simulated sessions to learn from, beside the background's own."""
    shrinkage: float = Field(0.1, ge=0, le=1)
    """Moves both covariances this far towards spheres, which suits small data."""

    def run(self, work: Work) -> Scorer:
        work.expect(3)
        vectors = UnitVectors(self.vectors, None)
        lesson = Covariances(vectors, self.copies, self.shrinkage)
        learnt = learn(lesson, work)
        models, tests = (PldaVectors(learnt, vectors, side) for side in ("model", "test"))
        return InnerProducts(models, tests)
