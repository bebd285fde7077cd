"""Growing a mixture by splitting its components, with EM after each split."""

from typing import Literal

from pydantic import Field

from ...kernels.estimation import split_heaviest
from ...kernels.gaussians import ALL_COMPONENTS, GAUSSIAN
from ..items import Arrays, Training
from ..products import Background, Features, arrays_of
from ..stage import Input, Stage
from ..work import Work
from .kmeans import one_gaussian
from .mixtures import MixtureBackground, expected_occupancy
from .searching import Searching
from .training import Flooring, Pass, after, doublings, remark_on_floors


class Split(Training, tag="split"):
    start: Background
    n_states: int

    def train(self, work: Work) -> Arrays:
        states = split_heaviest(self.start.states, self.n_states)
        return {
            **self.start.trained.arrays,
            **arrays_of(states),
            "usage": expected_occupancy(states),
        }


class SplitStage(Searching, Flooring, Stage):
    """Grows a UBM from one Gaussian by splitting its components (mixing up), with EM."""

    features: Input[Features]
    """The stage that makes the frames to model."""
    states: int = Field(512, ge=1, le=16_384)
    """The number of Gaussian components to reach."""
    method: Literal["binary", "heaviest"] = "binary"
    """Each step splits every component (`binary`), or only the `heaviest`."""
    passes: int = Field(2, ge=1, le=100)
    """The number of passes of EM after each step of splitting."""

    def sizes(self) -> list[int]:
        if self.method == "heaviest":
            return [*range(2, self.states + 1)]
        return doublings(1, self.states)[1:]

    def run(self, work: Work) -> Background:
        work.expect(rounds=1 + len(self.sizes()) * self.passes)
        gaussian = one_gaussian(self.features, work)
        search = self.search(ALL_COMPONENTS)
        background = MixtureBackground(self.features, gaussian, search)
        for size in self.sizes():
            background = after(Split(background, size), background, work)
            for _ in range(self.passes):
                background = after(Pass(background, GAUSSIAN, self.flooring), background, work)
        return background

    def review(self, made: Background, work: Work) -> None:
        remark_on_floors(made, work)
