"""Fusion before scoring, so that one cohort and one normalisation serve several systems."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from ..products import Vectors
from ..stage import Input, Stage
from ..work import Work
from .transforms import Concatenated


class ConcatenateStage(Stage):
    """Lays vectors end to end, so that their cosine is a weighted mean of the parts' cosines."""

    vectors: list[Input[Vectors]] = Field(min_length=1)
    """The stages that make the vectors to join."""
    weights: list[Annotated[float, Field(ge=0.001, le=1000)]] | None = None
    """The weights of the parts' cosines, one for each of `vectors`. By default, they are equal."""

    @model_validator(mode="after")
    def _has_a_weight_for_each(self) -> Self:
        if self.weights is not None and len(self.weights) != len(self.vectors):
            raise ValueError(f"{len(self.vectors)} parts need as many weights, not {self.weights}")
        return self

    def run(self, work: Work) -> Vectors:
        return Concatenated(tuple(self.vectors), tuple(self.weights or [1.0] * len(self.vectors)))
