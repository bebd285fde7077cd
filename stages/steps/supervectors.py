"""A vector for each model and test, straight from its statistics."""

from pydantic import PositiveFloat

from ..adaptation import Evidence
from ..products import Background, Vectors
from ..searching import Searching
from ..stage import Input, Stage
from ..vectors import Supervectors
from ..work import Work


class SupervectorsStage(Searching, Stage):
    """Lays the MAP offsets of all states end to end, as one vector of unit length."""

    background: Input[Background]
    """A trained mixture or chain."""
    relevance: PositiveFloat = 8
    """How many frames the background counts for in each state."""
    slopes: bool = True
    """Whether a segmental model's slopes stand beside its midpoints."""

    def run(self, work: Work) -> Vectors:
        evidence = Evidence(self.background, self.search(self.background.search))
        work.fill(evidence, [*work.data.trials.models, *work.data.trials.tests])
        return Supervectors(evidence, self.relevance, self.slopes)
