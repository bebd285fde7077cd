"""Centring vectors in a domain."""

from dataclasses import replace

from ..items import Arrays, Stored
from ..products import Vectors
from ..stage import Input, Stage
from ..vectors.compensation import CompensationTraining
from ..vectors.cosine import MeanVector
from ..vectors.transforms import Discriminated, UnitVectors
from ..work import Work


class RecentredLda(CompensationTraining, tag="recentred_lda"):
    start: Stored
    vectors: Vectors  # before the projection

    def train(self, work: Work) -> Arrays:
        mean = work.keep(MeanVector(self.vectors)).arrays["vector"]
        return {"mean": mean, "axes": self.start.arrays["axes"]}


class CentreStage(Stage):
    """Subtracts the mean of the background's vectors, and normalises their length.

    An LDA's vectors are centred before their projection, in place of the mean that it was trained
    with.
    """

    vectors: Input[Vectors]
    """The stage that makes the vectors to centre."""

    def run(self, work: Work) -> Vectors:
        work.expect(rounds=2)
        if isinstance(lda := self.vectors, Discriminated):
            return replace(lda, learnt=work.keep(RecentredLda(lda.learnt, lda.vectors)))
        return UnitVectors(self.vectors, work.keep(MeanVector(self.vectors)))
