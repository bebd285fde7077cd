"""A vector for each model and test, straight from its statistics."""

from typing import Literal

from pydantic import Field, PositiveFloat

from ..products import Background
from ..stage import Input, Stage
from ..ubm.adaptation import BaumWelchStats
from ..ubm.inner_products import Supervectors
from ..ubm.searching import SearchingBackground
from ..work import Work
from .transforms import EvenSupervectors


class SupervectorsStage(SearchingBackground, Stage):
    """Joins all the states' offsets from the UBM into a supervector of length 1."""

    background: Input[Background]
    """The stage that trained the universal background model (UBM), a GMM or an HMM."""
    weighting: Literal["even", "map"] = "even"
    """With `even`, every state with enough frames gets the same length. With `map`, MAP's offsets
    are weighted by the root of each state's occupancy in the UBM."""
    relevance: PositiveFloat = 4
    """The relevance factor, which is how many frames the UBM counts for in each state."""
    slopes: bool = True
    """Whether a supervector holds a segmental model's slopes, as well as its midpoints."""
    remove_shift: float = Field(0, ge=0, le=1)
    """The share that is removed of the shift that all the states have in common. That shift holds
    the channel that CMVN has left, and some of the speaker."""

    def run(self, work: Work) -> Supervectors:
        statistics = BaumWelchStats(self.background, self.search_of(self.background))
        work.fill(statistics, [*work.data.trials.models, *work.data.trials.tests])
        kind = EvenSupervectors if self.weighting == "even" else Supervectors
        return kind(statistics, self.relevance, self.slopes, self.remove_shift)
