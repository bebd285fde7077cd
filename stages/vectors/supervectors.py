"""A vector for each model and test, straight from its statistics."""

from typing import Literal

from pydantic import PositiveFloat

from ..products import Background, Vectors
from ..stage import Input, Stage
from ..ubm.adaptation import BaumWelchStats
from ..ubm.inner_products import Supervectors
from ..ubm.searching import Searching
from ..work import Work
from .transforms import EvenSupervectors


class SupervectorsStage(Searching, Stage):
    """Lays all the states' offsets from the background end to end, as a vector of length 1."""

    background: Input[Background]
    """A trained mixture or chain."""
    weighting: Literal["even", "map"] = "even"
    """Gives every state with enough frames the same length, or takes MAP's offsets, weighted by
    the root of the state's share of the background."""
    relevance: PositiveFloat = 4
    """How many frames the background counts for in each state."""
    slopes: bool = True
    """Whether a segmental model's slopes stand beside its midpoints."""

    def run(self, work: Work) -> Vectors:
        evidence = BaumWelchStats(self.background, self.search(self.background.search))
        work.fill(evidence, [*work.data.trials.models, *work.data.trials.tests])
        kind = EvenSupervectors if self.weighting == "even" else Supervectors
        return kind(evidence, self.relevance, self.slopes)
