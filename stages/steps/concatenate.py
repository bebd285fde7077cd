"""Fusion before scoring, so that one cohort and one normalisation serve several systems."""

import numpy as np
from pydantic import Field

from ...cluster.packs import Arrays
from ...kernels.scoring import unit
from ..items import Item
from ..products import Vectors
from ..stage import Input, Stage
from ..work import Work


class Concatenated(Vectors):
    sources: tuple[Vectors, ...]

    def compute(self, item: Item) -> Arrays:
        return {"vector": np.concatenate([unit(item[each]["vector"]) for each in self.sources])}


class ConcatenateStage(Stage):
    """Lays vectors end to end, each at length 1: their cosine is the mean of the parts' cosines."""

    vectors: list[Input[Vectors]] = Field(min_length=1)
    """The parts."""

    def run(self, work: Work) -> Vectors:
        return Concatenated(tuple(self.vectors))
