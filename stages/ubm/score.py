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
    """Scores tests on speaker models that were adapted from a UBM."""

    models: Input[SpeakerModels]
    """The `adapt` stage that makes the speakers' models."""
    method: Literal["shared", "separate", "cosine", "top"] = "shared"
    """The score is the log-likelihood ratio per frame on the UBM's alignment (`shared`), on each
    model's own alignment (`separate`) or on a GMM's best components (`top`). With `cosine`, it is
    the cosine of two supervectors."""
    top: int = Field(5, ge=1, le=100)
    """The number of the UBM's best components that count in each frame under `method: top` (top-C
    scoring)."""
    cosine_relevance: PositiveFloat = 4
    """MAP's relevance factor for the supervectors of `method: cosine`."""

    def run(self, work: Work) -> Scorer:
        work.expect(rounds=2)
        search = self.search(self.models.evidence.search)
        return scorer_of(self.models, self.method, search, self.top, self.cosine_relevance)

    def review(self, made: Scorer, work: Work) -> None:
        background = self.models.background
        if self.method == "top" and (
            not isinstance(background, MixtureBackground) or background.states.max_duration > 1
        ):
            raise InputError("`method: top` is for plain GMMs. Score this model with `shared`.")
