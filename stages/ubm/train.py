"""Training a mixture on the background speech, by a schedule of EM passes."""

from dataclasses import replace
from typing import get_args

import numpy as np
from pydantic import Field, PositiveFloat

from ...kernels.estimation import Parameter, with_max_duration
from ..items import Arrays, Training
from ..products import Background, Features
from ..stage import Input, Settings, Stage
from ..work import Work
from .mixtures import MixtureBackground, untrained
from .searching import Searching
from .training import Flooring, Pass, after, remark_on_floors


class Phase(Settings):
    passes: int = Field(1, ge=0, le=1000)
    """At most."""
    update: list[Parameter] = Field(default=[*get_args(Parameter)])
    """What each pass re-estimates."""


class Restart(Training, tag="restart"):
    """Another model's states, side by side, with durations up to a new limit."""

    start: Background
    max_duration: int | None
    initial_slope: float
    seed: int

    def train(self, work: Work) -> Arrays:
        states = self.start.states
        states = with_max_duration(states, self.max_duration or states.max_duration)
        states = replace(states, weights=states.weights / states.weights.sum())
        if self.initial_slope:
            signs = np.random.default_rng(self.seed).choice([-1, 1], states.slopes.shape)
            states = replace(states, slopes=signs * self.initial_slope * np.sqrt(states.variances))
        return untrained(states)


class TrainStage(Searching, Flooring, Stage):
    """Trains a GMM or a segmental GMM on the background, by EM."""

    start: Input[Background]
    """The states to start from: a seed, a trained mixture, or a chain."""
    features: Input[Features] | None = None
    """Frames of the same size to train on, if not those of `start`."""
    max_duration: int | None = Field(None, ge=1, le=100)
    """τ, the frames in the longest segment. 1 is a plain GMM. By default, as in `start`."""
    schedule: list[Phase] = Field([Phase(passes=5)], max_length=100)
    """Phases, each with its `passes` and the parameters that they `update` (by default, all)."""
    min_gain: PositiveFloat | None = None
    """Ends a phase once a pass gains less log likelihood a frame than this."""
    initial_slope: float = Field(0, ge=0, le=10)
    """Starts every slope at this many deviations a frame, up or down at random."""
    seed: int = Field(0, ge=0)
    """Of those signs."""

    def run(self, work: Work) -> Background:
        work.expect(sum(phase.passes for phase in self.schedule))
        start = work.keep(Restart(self.start, self.max_duration, self.initial_slope, self.seed))
        features = self.features or self.start.features
        background = MixtureBackground(features, start, self.search(self.start.search))
        for phase in self.schedule:
            update = frozenset(phase.update)
            for n_done in range(1, phase.passes + 1):
                background = after(Pass(background, update, self.flooring), background, work)
                if n_done > 1 and self._has_converged(background):
                    break
        return background

    def review(self, made: Background, work: Work) -> None:
        remark_on_floors(made, work)

    def _has_converged(self, background: Background) -> bool:
        if self.min_gain is None:
            return False
        before, now = background.trained.arrays["curve"][-2:]
        return now - before < self.min_gain
