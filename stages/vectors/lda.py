"""Linear discriminant analysis."""

import numpy as np
from pydantic import Field

from ...kernels.compensation.plda import Lda
from ..frontend.copies import Copies
from ..items import Arrays
from ..products import Vectors
from ..stage import Input
from ..work import Work
from .compensation import (
    NO_SESSIONS,
    CompensationStage,
    CompensationTraining,
    scatter_of,
    with_remark,
)
from .transforms import Discriminated


class Discriminants(CompensationTraining, tag="discriminants"):
    vectors: Vectors
    copies: Copies | None
    n_dimensions: int
    shrinkage: float

    def train(self, work: Work) -> Arrays:
        scatter = scatter_of(self.vectors, self.copies, work)
        n_values = len(scatter.within)
        if not scatter.shows_sessions:
            unchanged = Lda(np.zeros(n_values), np.eye(n_values))
            return {**vars(unchanged), **with_remark(f"left out, since {NO_SESSIONS}")}
        if scatter.n_speakers > self.n_dimensions or self.n_dimensions >= n_values:
            return vars(Lda.fit(scatter, self.n_dimensions, shrinkage=self.shrinkage))
        remark = (
            f"kept all {n_values} dimensions, since {scatter.n_speakers} speakers cannot show "
            f"which {self.n_dimensions} matter"
        )
        return {**vars(Lda.fit(scatter, n_values, shrinkage=self.shrinkage)), **with_remark(remark)}


class LdaStage(CompensationStage):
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
        training = Discriminants(self.vectors, self.copies, self.dimensions, self.shrinkage)
        return Discriminated(work.keep(training), self.vectors)
