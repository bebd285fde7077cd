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
    """Projects vectors by linear discriminant analysis (LDA), and normalises their length."""

    vectors: Input[Vectors]
    """The stage that makes the vectors to project, such as i-vectors or embeddings."""
    copies: Input[Copies] | None = None
    """The `augment` stage whose simulated sessions are trained on, beside the background's own."""
    dimensions: int = Field(100, ge=1, le=2048)
    """The most dimensions that LDA keeps."""
    shrinkage: float = Field(0.1, ge=0, le=1)
    """The share by which the within-speaker covariance is shrunk towards a sphere, which suits
    small data."""

    def run(self, work: Work) -> Vectors:
        work.expect(2)
        training = Discriminants(self.vectors, self.copies, self.dimensions, self.shrinkage)
        return Discriminated(work.keep(training), self.vectors)
