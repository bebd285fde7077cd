"""Adapting a universal background model (UBM) to a domain, by MAP."""

from pydantic import Field

from ...kernels.estimation import Floors, Parameter, estimate
from ..data.utterances import singly
from ..items import Arrays, Training
from ..products import Background, arrays_of, statistics_from
from ..stage import Input, Stage
from ..ubm.training import Expectation, after, require_speech
from ..work import Work

VARIANCE_FLOOR = 0.1  # of the variance before adaptation


class MapPass(Training, tag="map_pass"):
    """Aligns the background with the model so far, and moves the prior towards it."""

    start: Background  # MAP's prior
    aligning: Background
    update: frozenset[Parameter]
    relevance: float

    def train(self, work: Work) -> Arrays:
        totals = work.total(Expectation(self.aligning), singly(work.data.background))
        statistics, prior = statistics_from(require_speech(totals)), self.start.states
        floors = Floors(variance=VARIANCE_FLOOR * prior.variances)
        states = estimate(prior, statistics, self.update, floors, relevance=self.relevance)
        return {**self.start.trained.arrays, **arrays_of(self.start.constrained(states))}


class AdaptUbmStage(Stage):
    """Adapts a trained UBM to the background's speech, by maximum a posteriori (MAP) estimation."""

    background: Input[Background]
    """The stage that made the UBM, such as `read_system` for a trained system's."""
    update: list[Parameter] = Field(["midpoints", "slopes", "variances", "weights"], min_length=1)
    """The parameters that MAP adapts. A GMM's means are its midpoints."""
    relevance: float = Field(16, ge=0)
    """MAP's relevance factor, which is how many frames the given UBM counts for in each state."""
    passes: int = Field(1, ge=1, le=100)
    """The number of passes of MAP. Those after the first align the speech with the adapted
    model."""

    def run(self, work: Work) -> Background:
        work.expect(rounds=self.passes)
        prior = adapted = self.background
        for _ in range(self.passes):
            training = MapPass(prior, adapted, frozenset(self.update), self.relevance)
            adapted = after(training, prior, work)
        return adapted
