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
from .mixtures import MixtureBackground, expected_usage
from .searching import Searching
from .training import Flooring, Pass, after, remark_on_floors


class Split(Training, tag="split"):
    start: Background
    n_states: int

    def train(self, work: Work) -> Arrays:
        states = split_heaviest(self.start.states, self.n_states)
        return {**self.start.trained.arrays, **arrays_of(states), "usage": expected_usage(states)}


class SplitStage(Searching, Flooring, Stage):
    """Grows a GMM from one Gaussian by splitting. Its paths are summed, unless set."""

    features: Input[Features]
    """The frames to model."""
    states: int = Field(512, ge=1, le=16_384)
    """How many components to reach."""
    method: Literal["binary", "heaviest"] = "binary"
    """Splits every component at each step, or only the heaviest."""
    passes: int = Field(2, ge=1, le=100)
    """Of EM after each step."""

    def sizes(self) -> list[int]:
        if self.method == "heaviest":
            return [*range(2, self.states + 1)]
        return [min(2 << step, self.states) for step in range((self.states - 1).bit_length())]

    def run(self, work: Work) -> Background:
        work.expect(1 + len(self.sizes()) * self.passes)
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
