"""Scoring vectors by the angle between them."""

import numpy as np

from ..items import Arrays, Training
from ..products import Scorer, Vectors
from ..stage import Input, Stage
from ..ubm.inner_products import InnerProducts
from ..ubm.training import require_speech
from ..work import Work
from .compensation import VectorSum, sessions
from .transforms import UnitVectors


class MeanVector(VectorSum, Training, tag="mean_vector"):
    """The mean of the background's speakers, each of whom counts once."""

    def train(self, work: Work) -> Arrays:
        totals = require_speech(work.total(self, sessions(self.vectors, None, work)))
        return {"vector": (totals["sum"] / totals["count"]).astype(np.float32)}

    def of(self, vectors: np.ndarray, speakers: np.ndarray) -> Arrays:
        shares = 1 / np.bincount(speakers)[speakers]
        total = shares.astype(vectors.dtype) @ vectors
        return {"sum": total.astype(float), "count": np.array(shares.sum())}


class CosineStage(Stage):
    """Scores a test's vector on a model's by their cosine similarity."""

    vectors: Input[Vectors]
    """The stage that makes the vectors: supervectors, i-vectors or embeddings, compensated or
    not."""
    centre: bool = True
    """Whether the mean of the background's vectors is subtracted first, if there is a
    background."""

    @property
    def needs_background(self) -> bool:
        return False

    def run(self, work: Work) -> Scorer:
        work.expect(rounds=3)
        if self.centre and not work.data.speakers:
            work.remark("the vectors were not centred, since there is no background")
        centre = work.keep(MeanVector(self.vectors)) if self.centre and work.data.speakers else None
        vectors = UnitVectors(self.vectors, centre)
        return InnerProducts(vectors, vectors)
