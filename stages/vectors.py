"""Scoring by inner products: a tile of models against a tile of tests is one matrix product."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from ..cluster.packs import Arrays
from ..kernels import scoring
from ..kernels.estimation import Parameter
from ..kernels.products import inner_products, paired_inner_products
from .adaptation import Evidence, Speakers
from .items import Item
from .products import TiledScorer, Vectors, statistics_from
from .utterances import Group

DENSE_SHARE = 0.2  # of a tile's pairs, above which the whole matrix is the cheaper
VECTORS_AT_ONCE = 64  # of each side: a supervector takes 100 kB, and stacking copies it


class InnerProducts(TiledScorer):
    models_at_once: ClassVar[int] = VECTORS_AT_ONCE

    models: Vectors
    tests: Vectors

    def weight(self, test: Group) -> float:
        return 0.0  # a vector's cost does not depend on its audio

    def compare(
        self,
        models: Sequence[Arrays],
        tests: Sequence[Arrays],
        rows: np.ndarray,
        columns: np.ndarray,
    ) -> np.ndarray:
        left, scores = _stacked(models), np.empty(len(rows))
        for first in range(0, len(tests), VECTORS_AT_ONCE):
            if (own := (columns >= first) & (columns < first + VECTORS_AT_ONCE)).any():
                right = _stacked(tests[first : first + VECTORS_AT_ONCE])
                scores[own] = _products(left, right, rows[own], columns[own] - first)
        return scores


def _stacked(values: Sequence[Arrays]) -> np.ndarray:
    return np.stack([each["vector"] for each in values])


def _products(a: np.ndarray, b: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    if len(rows) > DENSE_SHARE * len(a) * len(b):
        return inner_products(a, b)[rows, columns]
    return paired_inner_products(a, b, rows, columns)


class ModelVectors(Vectors):
    speakers: Speakers
    weight_scale: float

    def compute(self, item: Item) -> Arrays:
        offsets, background = self.speakers.offsets(item[self.speakers]), self.speakers.background
        adapted = self.speakers.adapted
        return {
            "vector": scoring.model_vector(offsets, background.states, adapted, self.weight_scale)
        }


class EvidenceVectors(Vectors):
    """What `ModelVectors` multiply to give the likelihood ratio on the background's alignment."""

    evidence: Evidence
    update: frozenset[Parameter]

    def compute(self, item: Item) -> Arrays:
        adapted = self.evidence.adaptable(self.update)
        return {"vector": scoring.evidence_vector(statistics_from(item[self.evidence]), adapted)}


class Supervectors(Vectors):
    """MAP offsets at unit length, whose inner product is their cosine."""

    evidence: Evidence
    relevance: float
    slopes: bool

    def compute(self, item: Item) -> Arrays:
        whitened, usage = statistics_from(item[self.evidence]), self.evidence.background.usage
        vector = scoring.supervector(whitened, usage, relevance=self.relevance, slopes=self.slopes)
        return {"vector": vector}
