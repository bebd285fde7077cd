"""Verification by vector quantisation: a codebook for each model, a smaller one for each test."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ...cluster.errors import UnusableError
from ...kernels.codebooks import Method, Normalisation, as_codebook, codebook_scores, quantise
from ...kernels.kmeans import Codebook
from ..items import Arrays, Collection, Item, Stored
from ..products import Features, Scorer, TiledScorer
from ..stage import Input, Stage
from ..ubm.kmeans import one_gaussian
from ..work import Work

FRAMES_PER_VECTOR = 2  # at least: a codebook that copies its frames has no distortion to speak of


class Codebooks(Collection[Arrays], tag="codebooks"):
    """The fields of a `Codebook` for each group."""

    kept = True

    features: Features
    size: int
    method: Method
    distortion: float  # a share of the mean variance of `gaussian`
    gaussian: Stored | None
    passes: int
    seed: int

    def compute(self, item: Item) -> Arrays:
        unit = self.gaussian.arrays["variances"].mean() if self.gaussian else 0.0
        frames, distortion = self.features.pooled(item), self.distortion * unit
        size = min(self.size, max(len(frames) // FRAMES_PER_VECTOR, 1))
        codebook = quantise(frames, size, self.method, self.passes, self.seed, distortion)
        return {name: np.asarray(value) for name, value in vars(codebook).items()}


class LoadedCodebooks(Collection[Codebook], tag="loaded_codebooks"):
    codebooks: Codebooks
    needs_distortion: bool = False

    def compute(self, item: Item) -> Codebook:
        arrays = item[self.codebooks]
        if self.needs_distortion and not arrays["distortion"]:
            raise UnusableError(
                "its frames repeat each other, which leaves its codebook no distortion to divide "
                "by: lower test_size, or normalise in another way"
            )
        return Codebook(arrays["centres"], arrays["counts"], float(arrays["distortion"]))


class Unquantised(Collection[Codebook], tag="unquantised"):
    features: Features

    def compute(self, item: Item) -> Codebook:
        return as_codebook(self.features.pooled(item))


class Quantisation(TiledScorer, tag="quantisation"):
    models: Collection[Codebook]
    tests: Collection[Codebook]
    normalisation: Normalisation

    def compare(
        self,
        models: Sequence[Codebook],
        tests: Sequence[Codebook],
        rows: np.ndarray,
        columns: np.ndarray,
    ) -> np.ndarray:
        # Models with the same tests, as in a cohort or one sex's trials, share their layout.
        alike, by_model = defaultdict(list), np.argsort(rows, kind="stable")
        for start, end in pairwise([0, *np.bincount(rows).cumsum().tolist()]):
            if len(pairs := by_model[start:end]):
                alike[columns[pairs].tobytes()].append(pairs)
        scores = np.empty(len(rows))
        for pairs in map(np.array, alike.values()):
            references = [models[row] for row in rows[pairs[:, 0]]]
            own_tests = [tests[column] for column in columns[pairs[0]]]
            scores[pairs] = codebook_scores(references, own_tests, self.normalisation)
        return scores


class CodebooksStage(Stage):
    """Scores a test by vector quantisation (VQ): how well the model's codebook fits it."""

    features: Input[Features]
    """The stage that makes the frames to quantise."""
    method: Method = "kmeans"
    """Codebooks are trained by `kmeans` from k-means++ seeds, or by Linde-Buzo-Gray splitting
    (`lbg`)."""
    size: int = Field(256, ge=1, le=16_384)
    """The most code vectors in a model's codebook. It never has more than half as many as its
    frames."""
    test_size: int = Field(128, ge=1, le=16_384)
    """The most code vectors in a test's codebook. It never has more than half as many as its
    frames."""
    distortion: float = Field(0, ge=0, lt=1)
    """Each codebook stops growing at this distortion, as a share of the background's variance; 0
    lets it reach its full size."""
    tests: Literal["codebook", "frames"] = "codebook"
    """A test is scored by its own `codebook`, or by each of its `frames`, as in classic VQ."""
    normalise: Normalisation = "none"
    """A score can be divided by the test codebook's own `distortion`, weighted by the clusters'
    `shares` of the frames, or left as it is (`none`)."""
    passes: int = Field(10, ge=1, le=1000)
    """The most passes of k-means (Lloyd's algorithm) at each size of a codebook."""
    seed: int = Field(0, ge=0)
    """The random seed from which k-means draws its first centres."""

    @model_validator(mode="after")
    def _has_a_distortion(self) -> Self:
        if self.tests == "frames" and self.normalise == "distortion":
            raise ValueError("frames have no distortion to normalise by: set tests to codebook")
        return self

    def run(self, work: Work) -> Scorer:
        return self.scorer(one_gaussian(self.features, work) if self.distortion else None)

    def scorer(self, gaussian: Stored | None) -> Scorer:
        growth = self.method, self.distortion, gaussian, self.passes, self.seed
        models = LoadedCodebooks(Codebooks(self.features, self.size, *growth))
        tests = Unquantised(self.features)
        if self.tests == "codebook":
            codebooks = Codebooks(self.features, self.test_size, *growth)
            tests = LoadedCodebooks(codebooks, needs_distortion=self.normalise == "distortion")
        return Quantisation(models, tests, self.normalise)
