"""Short vectors, by a factor analysis of the statistics."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from ...kernels.compensation.ivectors import Expectations, Extractor
from ..frontend.copies import Copies
from ..items import Arrays, Item, Stored, Training, add_up
from ..products import Background, Vectors
from ..stage import Input
from ..ubm.adaptation import BaumWelchStats
from ..ubm.searching import Searching
from ..ubm.training import require_speech
from ..work import Work
from .compensation import CompensationStage, CompensationTraining, SpeakerSum, sessions, with_remark
from .transforms import Ivectors, IvectorStatistics

BATCH = 128  # utterances whose posterior covariances are in memory at once


class FactorPass(SpeakerSum, Training, tag="factor_pass"):
    evidence: IvectorStatistics
    copies: Copies | None
    start: Stored

    def train(self, work: Work) -> Arrays:
        totals = require_speech(work.total(self, sessions(self.evidence, self.copies, work)))
        expectations = Expectations(**totals)  # pyright: ignore[reportArgumentType]
        return {"loadings": expectations.maximise().loadings}

    def compute(self, items: Sequence[Item]) -> Arrays:
        extractor = Extractor(self.start.arrays["loadings"])
        found, _ = self.usable(items, self.evidence)
        batches = (found[first : first + BATCH] for first in range(0, len(found), BATCH))
        return add_up(vars(extractor.expect(batch)) for batch in batches)


class RandomVariability(Training, tag="random_loadings"):
    evidence: IvectorStatistics
    rank: int
    seed: int

    def train(self, work: Work) -> Arrays:
        states = self.evidence.evidence.background.states
        n_parts = states.n_states * (1 + self.evidence.has_slopes)
        rng = np.random.default_rng(self.seed)
        return {"loadings": Extractor.random(n_parts, states.n_features, self.rank, rng).loadings}


class TotalVariability(CompensationTraining, tag="loadings"):
    evidence: IvectorStatistics
    copies: Copies | None
    rank: int
    passes: int
    seed: int

    def train(self, work: Work) -> Arrays:
        n_utterances = len(work.data.background) * (1 + (self.copies.count if self.copies else 0))
        rank = min(self.rank, max(n_utterances // 2, 1))
        found = work.keep(RandomVariability(self.evidence, rank, self.seed))
        for _ in range(self.passes):
            found = work.keep(FactorPass(self.evidence, self.copies, found))
        if rank == self.rank:
            return found.arrays
        remark = f"made {rank} dimensions, since there are only {n_utterances} utterances"
        return {**found.arrays, **with_remark(remark)}


class IvectorsStage(Searching, CompensationStage):
    """Trains an i-vector extractor by EM, and gives each model and test its i-vector."""

    background: Input[Background]
    """A trained mixture or chain."""
    copies: Input[Copies] | None = None
    """More speech to train on, beside the background's own."""
    dimensions: int = Field(100, ge=1, le=1000)
    """Of an i-vector: at most half as many as the utterances to train on."""
    passes: int = Field(4, ge=1, le=100)
    """Of EM."""
    slopes: bool = True
    """Whether an i-vector moves a segmental model's slopes, as well as its midpoints."""
    frame_weight: float = Field(0.3, gt=0, le=1)
    """What a frame counts for. Neighbours are not independent, so it is less than 1."""
    seed: int = Field(0, ge=0)
    """Of the loadings that EM starts from."""

    def run(self, work: Work) -> Vectors:
        work.expect(2 + self.passes)
        statistics = BaumWelchStats(self.background, self.search(self.background.search))
        evidence = IvectorStatistics(statistics, self.slopes, self.frame_weight)
        training = TotalVariability(evidence, self.copies, self.dimensions, self.passes, self.seed)
        return Ivectors(work.keep(training), evidence)
