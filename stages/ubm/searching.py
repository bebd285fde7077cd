"""The settings of the search for paths, the same in training, adaptation and scoring."""

from dataclasses import replace
from typing import Literal

from pydantic import Field, PositiveFloat

from ...kernels.states import Search
from ..stage import Settings


class Searching(Settings):
    """How paths are found. What a stage leaves unset is as in the stage that it builds on."""

    paths: Literal["viterbi", "forward-backward"] | None = None
    """The best path, or the sum over all. At first, `viterbi`."""
    scale: PositiveFloat | None = Field(None, le=100)
    """Multiplies the Gaussian terms: under 1, summed paths share frames out more. At first, 1."""
    weight_scale: float | None = Field(None, ge=0, le=1000)
    """λ1, which multiplies the states' log weights. At first, 1."""
    penalty: float | None = Field(None, ge=-10_000, le=10_000)
    """λ2, the cost of a segment: positive values favour long ones. At first, 0."""
    beam: PositiveFloat | None = None
    """Drops paths this far below the best, in log likelihood. At first, none."""
    min_duration_probability: float | None = Field(None, ge=0, lt=1)
    """Skips less likely durations. At first, 0."""

    def search(self, inherited: Search) -> Search:
        given = {name: getattr(self, name) for name in Searching.model_fields}
        return replace(inherited, **{name: v for name, v in given.items() if v is not None})
