"""Linear discriminant analysis."""

import numpy as np
from pydantic import Field

from ...kernels.compensation.plda import Lda
from ..frontend.copies import Copies
from ..items import Arrays, Computation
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
from .embeddings import OWN_DIMENSIONS, OWN_SHRINKAGE, are_pretrained, shrinkage_for
from .transforms import Discriminated

MOST_DIMENSIONS = 2048
PRIOR_SPEAKERS = 5  # for each value in a pretrained vector


class Discriminants(CompensationTraining, tag="discriminants"):
    vectors: Vectors
    copies: Copies | None
    n_dimensions: int
    shrinkage: float | None  # None suits it to the number of speakers

    def train(self, work: Work) -> Arrays:
        scatter = scatter_of(self.vectors, self.copies, work)
        n_values = len(scatter.within)
        if not scatter.shows_sessions:
            unchanged = Lda(np.zeros(n_values), np.eye(n_values))
            return {**vars(unchanged), **with_remark(f"left out, since {NO_SESSIONS}")}
        shrinkage = self.shrinkage
        if shrinkage is None:
            shrinkage = shrinkage_for(scatter, PRIOR_SPEAKERS)
        if scatter.n_speakers > self.n_dimensions or self.n_dimensions >= n_values:
            return vars(Lda.fit(scatter, self.n_dimensions, shrinkage=shrinkage))
        remark = (
            f"kept all {n_values} dimensions, since {scatter.n_speakers} speakers cannot show "
            f"which {self.n_dimensions} matter"
        )
        return {**vars(Lda.fit(scatter, n_values, shrinkage=shrinkage)), **with_remark(remark)}


class LdaStage(CompensationStage):
    """Projects vectors by linear discriminant analysis (LDA), and normalises their length."""

    vectors: Input[Vectors]
    """The stage that makes the vectors to project, such as i-vectors or embeddings."""
    copies: Input[Copies] | None = None
    """The `augment` stage whose simulated sessions are trained on, beside the background's own."""
    dimensions: int | None = Field(None, ge=1, le=MOST_DIMENSIONS)
    """The most dimensions that LDA keeps. By default, it keeps 100 of i-vectors, and all of an
    encoder's or ready-made vectors."""
    shrinkage: float | None = Field(None, ge=0, le=1)
    """The share by which the within-speaker covariance is shrunk towards a sphere, which suits
    small data. By default, it is 0.1 for i-vectors. For an encoder's or ready-made vectors it falls
    as the background grows, and is 0.8 for 240 speakers and 192 values."""

    @property
    def needs_background(self) -> bool:
        return False

    def run(self, work: Work) -> Vectors:
        if not work.data.speakers:
            work.remark("left out, since there are no background speakers to learn from")
            return self.vectors
        work.expect(rounds=2)
        dimensions, shrinkage = self.dimensions, self.shrinkage
        if not are_pretrained(self.vectors):
            dimensions = dimensions or OWN_DIMENSIONS
            shrinkage = OWN_SHRINKAGE if shrinkage is None else shrinkage
        training = Discriminants(
            self.vectors, self.copies, dimensions or MOST_DIMENSIONS, shrinkage
        )
        return Discriminated(work.keep(training), self.vectors)

    def review(self, made: Computation, work: Work) -> None:
        if work.data.speakers:
            super().review(made, work)
