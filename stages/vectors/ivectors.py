"""The stage that trains a total variability model, and extracts i-vectors with it."""

from collections.abc import Sequence
from typing import ClassVar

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
        n_parts = 2 * states.n_states if self.evidence.has_slopes else states.n_states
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
    """Trains a total variability matrix by EM, and gives each model and test its i-vector."""

    needs_speakers: ClassVar[bool] = False

    background: Input[Background]
    """The stage that trained the universal background model (UBM), a GMM or an HMM."""
    copies: Input[Copies] | None = None
    """The `augment` stage whose simulated sessions are trained on, beside the background's own."""
    dimensions: int = Field(100, ge=1, le=1000)
    """The size of an i-vector, which is the rank of the total variability matrix. It is held to
    half the number of training utterances."""
    passes: int = Field(4, ge=1, le=100)
    """The number of passes of EM that train the total variability matrix."""
    slopes: bool = True
    """Whether an i-vector moves a segmental model's slopes, as well as its midpoints."""
    frame_weight: float = Field(0.3, gt=0, le=1)
    """The posterior scale, which is what a frame counts for in the Baum-Welch statistics. It is
    under 1 because neighbouring frames are not independent."""
    seed: int = Field(0, ge=0)
    """The random seed from which the first total variability matrix is drawn."""

    def run(self, work: Work) -> Vectors:
        work.expect(rounds=2 + self.passes)
        baum_welch = BaumWelchStats(self.background, self.search(self.background.search))
        statistics = IvectorStatistics(baum_welch, self.slopes, self.frame_weight)
        training = TotalVariability(
            statistics, self.copies, self.dimensions, self.passes, self.seed
        )
        return Ivectors(work.keep(training), statistics)
