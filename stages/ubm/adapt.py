"""The stage that enrols speakers by maximum a posteriori (MAP) adaptation."""

from pydantic import Field

from ...kernels.estimation import Parameter
from ..products import Background
from ..stage import Input, Stage
from ..work import Work
from .adaptation import BaumWelchStats, SpeakerModels
from .searching import SearchingBackground


class AdaptStage(SearchingBackground, Stage):
    """Adapts each speaker's model from the UBM, by maximum a posteriori (MAP) estimation."""

    background: Input[Background]
    """The stage that trained the universal background model (UBM), a GMM or an HMM."""
    update: list[Parameter] = Field(["midpoints", "slopes"], min_length=1)
    """The parameters that MAP adapts. A GMM's means are its midpoints."""
    relevance: float = Field(16, ge=0)
    """MAP's relevance factor, which is how many frames the UBM counts for in each state. With 0,
    speakers' models are maximum-likelihood estimates. It does not change the scores of
    `method: cosine`, which has `cosine_relevance`."""
    relevance_growth: float = Field(0, ge=0, le=1000)
    """For a long enrolment, the relevance factor rises to this many times the frames of an average
    state; 0 turns that off."""
    slope_relevance: float | None = Field(None, ge=0)
    """MAP's relevance factor for the slopes. By default, it is the same as for the midpoints."""
    passes: int = Field(1, ge=1, le=100)
    """The number of passes of MAP. Those after the first align the speech with the speaker's own
    model."""
    variance_floor: float = Field(0.1, gt=0, le=1)
    """The variance floor of a speaker's model, as a share of the UBM's variance."""

    def run(self, work: Work) -> SpeakerModels:
        search = self.search_of(self.background)
        statistics = BaumWelchStats(self.background, search, squares="variances" in self.update)
        speakers = SpeakerModels(
            statistics,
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
