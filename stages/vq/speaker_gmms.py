"""Verification by GMMs that are trained on each speaker's own speech, and nothing else."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from ...kernels import gaussians
from ...kernels.codebooks import quantise
from ...kernels.kmeans import nearest
from ...kernels.mixture import Mixture
from ...kernels.states import States
from ..items import Arrays, Collection, Item
from ..products import Background, Decoder, Features, Scorer, TiledScorer
from ..stage import Input, Stage
from ..work import Work

Start = Literal["kmeans", "lbg", "split"]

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


class SpeakerMixtures(Collection[Mixture], tag="speaker_mixtures"):
    gmms: SpeakerGmms

    def compute(self, item: Item) -> Mixture:
        gmm = item[self.gmms]
        states = States.gaussians(gmm["midpoints"], gmm["variances"], gmm["weights"])
        return Mixture(states, gaussians.ALL_COMPONENTS)


class Baselines(Collection[Arrays], tag="baselines"):
    """Each group's log likelihood a frame under the background."""

    kept = True

    background: Background

    @cached_property
    def decoder(self) -> Decoder:
        return self.background.decoder(self.background.states, self.background.search)

    def compute(self, item: Item) -> Arrays:
        speeches = [*item.values(self.background.features)]
        total = sum(map(self.decoder.log_likelihood, speeches))
        return {"log_likelihood": np.array(total / sum(len(each.frames) for each in speeches))}


class ScoredFrames(NamedTuple):
    frames: np.ndarray
    baseline: float


class ScoredTests(Collection[ScoredFrames], tag="heard_tests"):
    features: Features
    baselines: Baselines | None

    def compute(self, item: Item) -> ScoredFrames:
        baseline = float(item[self.baselines]["log_likelihood"]) if self.baselines else 0.0
        return ScoredFrames(self.features.pooled(item), baseline)


class OwnLikelihood(TiledScorer, tag="own_likelihood"):
    models: SpeakerMixtures
    tests: ScoredTests

    def compare(
        self,
        models: Sequence[Mixture],
        tests: Sequence[ScoredFrames],
        rows: np.ndarray,
        columns: np.ndarray,
    ) -> np.ndarray:
        scores = np.empty(len(rows))
        for pair, (row, column) in enumerate(zip(rows, columns, strict=True)):
            frames, baseline = tests[column]
            scores[pair] = models[row].log_likelihood(frames) / len(frames) - baseline
        return scores


class SpeakerGmmsStage(Stage):
    """Scores a test by its log likelihood a frame under a GMM of the model's speech alone."""

    features: Input[Features]
    """The frames to model."""
    background: Input[Background] | None = None
    """A model of everyone, whose log likelihood a frame is taken off. T-norm cancels it."""
    states: int = Field(32, ge=1, le=2048)
    """The components of each GMM, at most."""
    start: Start = "kmeans"
    """A codebook by k-means or LBG, or one Gaussian, splitting the heaviest again and again."""
    passes: int = Field(5, ge=0, le=1000)
    """Of EM at the full size."""
    variance_floor: float = Field(0.1, gt=0, le=1)
    """The least variance of a component, as a share of the speaker's."""
    seed: int = Field(0, ge=0)
    """Of k-means."""

    def run(self, work: Work) -> Scorer:
        return self.scorer()

    def scorer(self) -> Scorer:
        training = self.states, self.start, self.passes, self.variance_floor, self.seed
        baselines = Baselines(self.background) if self.background else None
        models = SpeakerMixtures(SpeakerGmms(self.features, *training))
        return OwnLikelihood(models, ScoredTests(self.features, baselines))
