"""Short vectors, by a factor analysis of the statistics."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np
from pydantic import Field

from ...cluster.packs import Arrays
from ...kernels.compensation import ivectors
from ...kernels.compensation.ivectors import Expectations, Extractor
from ..items import Collection, Item, Stored, Training
from ..models.adaptation import Evidence
from ..models.searching import Searching
from ..models.training import require_speech
from ..products import Background, Vectors, statistics_from
from ..sessions.copies import Copies
from ..sessions.lessons import Lesson, SpeakerSum, learn, remarking, sessions
from ..stage import Input, Stage
from ..tasks import add_up
from ..work import Work

BATCH = 128  # utterances whose posterior covariances are in memory at once


class FactorEvidence(Collection[ivectors.Evidence]):
    evidence: Evidence
    slopes: bool
    frame_weight: float

    @property
    def has_slopes(self) -> bool:
        return self.slopes and self.evidence.background.states.max_duration > 1

    def compute(self, item: Item) -> ivectors.Evidence:
        whitened = statistics_from(item[self.evidence])
        return ivectors.Evidence.of(whitened, slopes=self.has_slopes, scale=self.frame_weight)


class FactorPass(SpeakerSum, Training):
    evidence: FactorEvidence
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


class RandomLoadings(Training):
    evidence: FactorEvidence
    rank: int
    seed: int

    def train(self, work: Work) -> Arrays:
        states = self.evidence.evidence.background.states
        n_parts = states.n_states * (1 + self.evidence.has_slopes)
        rng = np.random.default_rng(self.seed)
        return {"loadings": Extractor.random(n_parts, states.n_features, self.rank, rng).loadings}


class Loadings(Lesson):
    evidence: FactorEvidence
    copies: Copies | None
    rank: int
    passes: int
    seed: int

    def train(self, work: Work) -> Arrays:
        n_utterances = len(work.data.background) * (1 + (self.copies.count if self.copies else 0))
        rank = min(self.rank, max(n_utterances // 2, 1))
        found = work.keep(RandomLoadings(self.evidence, rank, self.seed))
        for _ in range(self.passes):
            found = work.keep(FactorPass(self.evidence, self.copies, found))
        if rank == self.rank:
            return found.arrays
        remark = f"made {rank} dimensions, since there are only {n_utterances} utterances"
        return {**found.arrays, **remarking(remark)}


class Ivectors(Vectors):
    kept: ClassVar[bool] = True

    learnt: Stored
    evidence: FactorEvidence

    @cached_property
    def extractor(self) -> Extractor:
        return Extractor(self.learnt.arrays["loadings"])

    def compute(self, item: Item) -> Arrays:
        return {"vector": self.extractor.ivector(item[self.evidence]).astype(np.float32)}


class IvectorsStage(Searching, Stage):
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
        statistics = Evidence(self.background, self.search(self.background.search))
        evidence = FactorEvidence(statistics, self.slopes, self.frame_weight)
        lesson = Loadings(evidence, self.copies, self.dimensions, self.passes, self.seed)
        return Ivectors(learn(lesson, work), evidence)
