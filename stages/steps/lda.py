"""Linear discriminant analysis."""

import numpy as np
from pydantic import Field

from ...cluster.packs import Arrays
from ...kernels.compensation.plda import Lda
from ..items import Item, Stored
from ..products import Vectors
from ..sessions.copies import Copies
from ..sessions.lessons import NO_SESSIONS, Lesson, learn, remarking, scatter_of
from ..stage import Input, Stage
from ..work import Work


class Discriminants(Lesson):
    vectors: Vectors
    copies: Copies | None
    n_dimensions: int
    shrinkage: float

    def train(self, work: Work) -> Arrays:
        scatter = scatter_of(self.vectors, self.copies, work)
        n_values = len(scatter.within)
        if not scatter.shows_sessions:
            unchanged = Lda(np.zeros(n_values), np.eye(n_values))
            return {**vars(unchanged), **remarking(f"left out, since {NO_SESSIONS}")}
        if scatter.n_speakers > self.n_dimensions or self.n_dimensions >= n_values:
            return vars(Lda.fit(scatter, self.n_dimensions, shrinkage=self.shrinkage))
        remark = (
            f"kept all {n_values} dimensions, since {scatter.n_speakers} speakers cannot show "
            f"which {self.n_dimensions} matter"
        )
        return {**vars(Lda.fit(scatter, n_values, shrinkage=self.shrinkage)), **remarking(remark)}


class Discriminated(Vectors):
    learnt: Stored
    vectors: Vectors

    def compute(self, item: Item) -> Arrays:
        lda = Lda(self.learnt.arrays["mean"], self.learnt.arrays["axes"])
        return {"vector": lda.project(item[self.vectors]["vector"]).astype(np.float32)}


class LdaStage(Stage):
    """Keeps the dimensions that best tell speakers apart, evens out sessions, and sets length 1."""

    vectors: Input[Vectors]
    """i-vectors, or ready-made ones."""
    copies: Input[Copies] | None = None
    """Simulated sessions to learn from, beside the background's own."""
    dimensions: int = Field(100, ge=1, le=2048)
    """How many to keep, at most."""
    shrinkage: float = Field(0.1, ge=0, le=1)
    """Moves the covariance within speakers this far towards a sphere, which suits small data."""

    def run(self, work: Work) -> Vectors:
        work.expect(2)
        lesson = Discriminants(self.vectors, self.copies, self.dimensions, self.shrinkage)
        return Discriminated(learn(lesson, work), self.vectors)
