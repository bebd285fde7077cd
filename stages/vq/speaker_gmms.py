"""Verification by GMMs that are trained on each speaker's own speech, and nothing else."""

from typing import Literal

import numpy as np
from pydantic import Field

from ...kernels import gaussians
from ...kernels.codebooks import quantise
from ...kernels.kmeans import nearest
from ...kernels.small_gmms import ScoredFrames, SmallGmm
from ..items import Arrays, Collection, Item
from ..products import Background, Features, Scorer, TiledScorer
from ..stage import Input, Stage
from ..work import Work

Start = Literal["kmeans", "lbg", "split"]
Test = tuple[ScoredFrames, float]  # its frames, and the UBM's log likelihood per frame

CODEBOOK_PASSES = 10
PASSES_PER_SPLIT = 2


class SpeakerGmms(Collection[Arrays], tag="speaker_gmms"):
    kept = True

    features: Features
    size: int
    start: Start
    passes: int
    variance_floor: float
    seed: int

    def compute(self, item: Item) -> Arrays:
        frames = self.features.pooled(item)
        floors = gaussians.floors_for(frames, self.variance_floor)
        if self.start == "split":
            states = gaussians.by_splitting(frames, self.size, floors, passes=PASSES_PER_SPLIT)
        else:
            codebook = quantise(frames, self.size, self.start, CODEBOOK_PASSES, self.seed)
            states = gaussians.from_clusters(frames, nearest(frames, codebook.centres)[0], floors)
        states = gaussians.refine(frames, states, floors, passes=self.passes)
        return {name: getattr(states, name) for name in sorted(gaussians.GAUSSIAN)}


class SpeakerMixtures(Collection[SmallGmm], tag="speaker_mixtures"):
    gmms: SpeakerGmms

    def compute(self, item: Item) -> SmallGmm:
        return SmallGmm.of(**item[self.gmms])


class Baselines(Collection[Arrays], tag="baselines"):
    """Each group's log likelihood a frame under the background."""

    kept = True

    background: Background

    def compute(self, item: Item) -> Arrays:
        speeches = [*item.values(self.background.features)]
        decoder = self.background.own_decoder(self.background.search)
        total = sum(map(decoder.log_likelihood, speeches))
        return {"log_likelihood": np.array(total / sum(len(each.frames) for each in speeches))}


class ScoredTests(Collection[Test], tag="heard_tests"):
    features: Features
    baselines: Baselines | None

    def compute(self, item: Item) -> Test:
        baseline = float(item[self.baselines]["log_likelihood"]) if self.baselines else 0.0
        return ScoredFrames(self.features.pooled(item)), baseline


class OwnLikelihood(TiledScorer, tag="own_likelihood"):
    models: SpeakerMixtures
    tests: ScoredTests

    def compare_pair(self, model: SmallGmm, test: Test) -> float:
        frames, baseline = test
        return frames.mean_log_likelihood(model) - baseline


class SpeakerGmmsStage(Stage):
    """Scores a test by its log likelihood per frame under a GMM of the model's speech alone."""

    features: Input[Features]
    """The stage that makes the frames to model."""
    background: Input[Background] | None = None
    """The stage that trained a UBM, whose log likelihood per frame is then subtracted from each
    score. T-norm cancels it."""
    states: int = Field(32, ge=1, le=2048)
    """The most Gaussian components in each speaker's GMM."""
    start: Start = "kmeans"
    """Each GMM starts from a codebook made by `kmeans` or `lbg`, or grows from one Gaussian whose
    heaviest component is `split` again and again."""
    passes: int = Field(5, ge=0, le=1000)
    """The number of passes of EM once a GMM has its full size."""
    variance_floor: float = Field(0.1, gt=0, le=1)
    """The variance floor of each component, as a share of the speaker's own variance."""
    seed: int = Field(0, ge=0)
    """The random seed from which k-means draws its first centres."""

    def run(self, work: Work) -> Scorer:
        return self.scorer()

    def scorer(self) -> Scorer:
        training = self.states, self.start, self.passes, self.variance_floor, self.seed
        baselines = Baselines(self.background) if self.background else None
        models = SpeakerMixtures(SpeakerGmms(self.features, *training))
        return OwnLikelihood(models, ScoredTests(self.features, baselines))
