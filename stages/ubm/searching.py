"""The settings of the search for paths, the same in training, adaptation and scoring."""

from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field, PositiveFloat

from ...kernels.states import Search
from ..products import Background
from ..stage import Settings


class Searching(Settings):
    """These settings control decoding. One that is unset is as in the stage that this builds on."""

    paths: Literal["viterbi", "forward-backward"] | None = None
    """Decoding follows the best path (`viterbi`), or sums over all paths as Baum-Welch training
    does (`forward-backward`). If no stage sets it, `kmeans` starts with the first, and `split`,
    `read_gmm` and `chain` with the second."""
    scale: PositiveFloat | None = Field(None, le=100)
    """The acoustic scale, which multiplies the Gaussian log likelihoods. Under 1, it makes
    posteriors flatter. If no stage sets it, it is 1."""
    weight_scale: float | None = Field(None, ge=0, le=1000)
    """The factor on the states' log weights, which is Liu's λ1. If no stage sets it, it is 1."""
    penalty: float | None = Field(None, ge=-10_000, le=10_000)
    """The insertion penalty of a segment, which is Liu's λ2. Positive values favour long segments.
    If no stage sets it, it is 0."""
    beam: PositiveFloat | None = None
    """The pruning beam: paths this far below the best in log likelihood are dropped. If no stage
    sets it, it is 500 for HMMs, and GMMs have none."""
    min_duration_probability: float | None = Field(None, ge=0, lt=1)
    """Durations that are less probable than this are pruned. So that a path remains, a GMM's states
    keep single frames and an HMM's keep their likeliest duration. If no stage sets it, it is 0."""

    def search(self, inherited: Search) -> Search:
        given = {name: getattr(self, name) for name in Searching.model_fields}
        return replace(inherited, **{name: v for name, v in given.items() if v is not None})


class SearchingBackground(Searching):
    """These settings control decoding with a UBM that is trained already."""

    scale: Annotated[PositiveFloat, Field(le=100)] | Literal["auto"] | None = None  # pyright: ignore[reportIncompatibleVariableOverride]
    """The acoustic scale, which multiplies the Gaussian log likelihoods. Under 1, it makes
    posteriors flatter. `auto` is 1/τ, which shares out segments of any length about as widely as a
    GMM does frames. If no stage sets it, it is 1."""

    def search_of(self, background: Background) -> Search:
        search = self.search(background.search)
        if self.scale == "auto":
            return replace(search, scale=1 / max_duration_of(background))
        return search


def max_duration_of(background: Background) -> int:
    """Finds τ in the trainings behind a model, so that it is known before they have run."""
    while training := background.trained.training:
        if max_duration := training.parts.get("max_duration"):
            return max_duration
        if model := training.parts.get("model"):
            return model.states.max_duration
        if not isinstance(start := training.parts.get("start"), Background):
            return 1
        background = start
    return background.states.max_duration
