"""Fusion before scoring, so that one cohort and one normalisation serve several systems."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from ..products import Vectors
from ..stage import Input, Stage
from ..work import Work
from .transforms import Concatenated

Weights = list[Annotated[float, Field(ge=0.001, le=1000)]] | None


def checked_weights(weights: Weights, n_parts: int) -> tuple[float, ...]:
    if weights is not None and len(weights) != n_parts:
        raise ValueError(f"{n_parts} parts need as many weights, not {weights}")
    return tuple(weights or [1.0] * n_parts)


class ConcatenateStage(Stage):
    """Lays vectors end to end, so that their cosine is a weighted mean of the parts' cosines."""

    vectors: list[Input[Vectors]] = Field(min_length=1)
    """The stages that make the vectors to join."""
    weights: Weights = None
    """The weights of the parts' cosines, one for each of `vectors`. By default, they are equal."""

    @model_validator(mode="after")
    def _has_a_weight_for_each(self) -> Self:
        checked_weights(self.weights, len(self.vectors))
        return self

    def run(self, work: Work) -> Vectors:
        return Concatenated(tuple(self.vectors), checked_weights(self.weights, len(self.vectors)))
