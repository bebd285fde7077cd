"""Scoring tests on adapted speaker models."""

from typing import Literal

from pydantic import Field, PositiveFloat

from ...cluster.errors import InputError
from ..products import Scorer
from ..stage import Input, Stage
from ..work import Work
from .adaptation import SpeakerModels
from .likelihoods import scorer_of
from .mixtures import MixtureBackground
from .searching import Searching


class ScoreStage(Searching, Stage):
    """Scores tests on speaker models."""

    models: Input[SpeakerModels]
    """The adapted models."""
    method: Literal["shared", "separate", "cosine", "top"] = "shared"
    """The log-likelihood ratio a frame: on the background's alignment (`shared`), on each model's
    own (`separate`), or on a GMM's `top` components. Or the `cosine` of two supervectors."""
    top: int = Field(5, ge=1, le=100)
    """How many of the background's best components count in each frame."""
    cosine_relevance: PositiveFloat = 4
    """The relevance of the MAP offsets in a supervector."""

    def run(self, work: Work) -> Scorer:
        work.expect(2)
        search = self.search(self.models.evidence.search)
        return scorer_of(self.models, self.method, search, self.top, self.cosine_relevance)

    def review(self, made: Scorer, work: Work) -> None:
        background = self.models.background
        if self.method == "top" and (
            not isinstance(background, MixtureBackground) or background.states.max_duration > 1
        ):
            raise InputError("`method: top` is for plain GMMs. Score this model with `shared`.")
