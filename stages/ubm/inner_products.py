"""Scoring by inner products: a tile of models against a tile of tests is one matrix product."""

import numpy as np

from ...cluster.keys import added
from ...kernels import scoring
from ...kernels.estimation import Parameter
from ...kernels.products import Rows, inner_products, paired_inner_products
from ...kernels.states import Statistics
from ..data.utterances import Group
from ..items import Arrays, Item
from ..products import TiledScorer, Vectors, statistics_from
from .adaptation import BaumWelchStats, SpeakerModels

DENSE_SHARE = 0.2  # of a tile's pairs, above which the whole matrix is the cheaper


class InnerProducts(TiledScorer, tag="inner_products"):
    models: Vectors
    tests: Vectors

    def weight(self, test: Group) -> float:
        return 0.0  # a vector's cost does not depend on its audio

    def gather(self, values: list[Arrays]) -> Rows:
        return [each["vector"] for each in values]

    def compare(
        self, models: Rows, tests: Rows, rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        if len(rows) > DENSE_SHARE * len(models) * len(tests):
            return inner_products(models, tests)[rows, columns]
        return paired_inner_products(models, tests, rows, columns)


class ModelVectors(Vectors, tag="model_vectors"):
    speakers: SpeakerModels
    weight_scale: float

    def compute(self, item: Item) -> Arrays:
        offsets, background = self.speakers.offsets(item[self.speakers]), self.speakers.background
        adapted = self.speakers.adapted
        return {
            "vector": scoring.model_vector(offsets, background.states, adapted, self.weight_scale)
        }


class StatisticsVectors(Vectors, tag="evidence_vectors"):
    """A test's statistics. Times a model's vector, they give the log-likelihood ratio."""

    evidence: BaumWelchStats
    update: frozenset[Parameter]

    def compute(self, item: Item) -> Arrays:
        adapted = self.evidence.adaptable(self.update)
        return {"vector": scoring.statistics_vector(statistics_from(item[self.evidence]), adapted)}


class Supervectors(Vectors, tag="supervectors"):
    """MAP's offsets as a supervector of unit length, so that an inner product is a cosine."""

    evidence: BaumWelchStats
    relevance: float
    slopes: bool
    shift_share: float = added(0.0)  # of the states' common shift, that is removed

    def statistics(self, item: Item) -> Statistics:
        whitened = statistics_from(item[self.evidence])
        if not self.shift_share:
            return whitened
        states = self.evidence.background.states
        return scoring.without_common_shift(whitened, states, self.shift_share)

    def compute(self, item: Item) -> Arrays:
        whitened, usage = self.statistics(item), self.evidence.background.usage
        vector = scoring.supervector(whitened, usage, relevance=self.relevance, slopes=self.slopes)
        return {"vector": vector}
