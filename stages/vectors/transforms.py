"""The vectors of a trained system: what each back end makes of a model or a test."""

from functools import cached_property
from typing import Literal

import numpy as np

from ...kernels.compensation import ivectors, nuisance
from ...kernels.compensation.ivectors import Extractor
from ...kernels.compensation.plda import Lda, Plda
from ...kernels.scoring import even_supervector, unit_length
from ..data.utterances import Group
from ..items import Arrays, Collection, Item, Lifetime, Stored
from ..products import Vectors, statistics_from
from ..ubm.adaptation import BaumWelchStats
from ..ubm.inner_products import InnerProducts, Supervectors


class EvenSupervectors(Supervectors, tag="even_supervectors"):
    def compute(self, item: Item) -> Arrays:
        whitened = self.statistics(item)
        return {"vector": even_supervector(whitened, relevance=self.relevance, slopes=self.slopes)}


class IvectorStatistics(Collection[ivectors.CentredStats], tag="factor_evidence"):
    evidence: BaumWelchStats
    slopes: bool
    frame_weight: float

    @property
    def has_slopes(self) -> bool:
        return self.slopes and self.evidence.background.states.max_duration > 1

    def compute(self, item: Item) -> ivectors.CentredStats:
        whitened = statistics_from(item[self.evidence])
        return ivectors.CentredStats.of(whitened, slopes=self.has_slopes, scale=self.frame_weight)


class Ivectors(Vectors, tag="ivectors"):
    kept = True

    learnt: Stored
    evidence: IvectorStatistics

    @cached_property
    def extractor(self) -> Extractor:
        return Extractor(self.learnt.arrays["loadings"])

    def compute(self, item: Item) -> Arrays:
        return {"vector": self.extractor.ivector(item[self.evidence]).astype(np.float32)}


class WithoutNuisance(Vectors, tag="without_nuisance"):
    kept = True

    learnt: Stored
    vectors: Vectors

    def lifetime(self, group: Group) -> Lifetime:
        return Lifetime.RUN

    def compute(self, item: Item) -> Arrays:
        vector, directions = item[self.vectors]["vector"], self.learnt.arrays["directions"]
        return {"vector": nuisance.without_nuisance(vector, directions)}


class Discriminated(Vectors, tag="discriminated"):
    learnt: Stored
    vectors: Vectors

    def compute(self, item: Item) -> Arrays:
        lda = Lda(self.learnt.arrays["mean"], self.learnt.arrays["axes"])
        return {"vector": lda.project(item[self.vectors]["vector"]).astype(np.float32)}


class PldaVectors(Vectors, tag="plda_vectors"):
    learnt: Stored
    vectors: Vectors
    side: Literal["model", "test"]

    def compute(self, item: Item) -> Arrays:
        plda = Plda.from_arrays(self.learnt.arrays)
        laid_out = plda.as_model if self.side == "model" else plda.as_test
        return {"vector": laid_out(item[self.vectors]["vector"]).astype(np.float32)}


class UnitVectors(Vectors, tag="unit_vectors"):
    vectors: Vectors
    centre: Stored | None

    def compute(self, item: Item) -> Arrays:
        vector = item[self.vectors]["vector"]
        if self.centre:
            vector = vector - self.centre.arrays["vector"]
        return {"vector": unit_length(vector)}


class Concatenated(Vectors, tag="concatenated"):
    sources: tuple[Vectors, ...]
    weights: tuple[float, ...]

    def compute(self, item: Item) -> Arrays:
        pairs = zip(self.sources, self.weights, strict=True)
        parts = [unit_length(item[source]["vector"]) * weight**0.5 for source, weight in pairs]
        return {"vector": np.concatenate(parts)}


def plda_scorer(learnt: Stored, vectors: Vectors) -> InnerProducts:
    return InnerProducts(
        PldaVectors(learnt, vectors, "model"), PldaVectors(learnt, vectors, "test")
    )
