"""Speaker models by MAP."""

from pydantic import Field

from ...kernels.estimation import Parameter
from ..products import Background
from ..stage import Input, Stage
from ..work import Work
from .adaptation import BaumWelchStats, SpeakerModels
from .searching import Searching


class AdaptStage(Searching, Stage):
    """Makes each speaker's model from the background's, by MAP."""

    background: Input[Background]
    """A trained mixture or chain."""
    update: list[Parameter] = Field(["midpoints", "slopes"], min_length=1)
    """What is adapted. A GMM's means are its midpoints."""
    relevance: float = Field(16, ge=0)
    """How many frames the background counts for in each state. 0 is plain re-estimation."""
    relevance_growth: float = Field(0, ge=0, le=1000)
    """Raises it, for a long enrolment, to this many times the frames of an average state."""
    slope_relevance: float | None = Field(None, ge=0)
    """The same for slopes, if it differs."""
    passes: int = Field(1, ge=1, le=100)
    """After the first, the speech is aligned with the speaker's own model."""
    variance_floor: float = Field(0.1, gt=0, le=1)
    """The least adapted variance, as a share of the background's."""

    def run(self, work: Work) -> SpeakerModels:
        search = self.search(self.background.search)
        evidence = BaumWelchStats(self.background, search, squares="variances" in self.update)
        speakers = SpeakerModels(
            evidence,
            frozenset(self.update),
            self.relevance,
            self.relevance_growth,
            self.slope_relevance,
            self.passes,
            self.variance_floor,
        )
        work.fill(speakers, work.data.trials.models)
        return speakers

    def review(self, made: SpeakerModels, work: Work) -> None:
        if not made.adapted:
            work.remark("adapts nothing, since single frames have neither slopes nor durations")
