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
    """The most passes of EM in this phase."""
    update: list[Parameter] = Field(default=[*get_args(Parameter)])
    """The parameters that each pass of this phase re-estimates."""


class Restart(Training, tag="restart"):
    """Makes an ergodic model of another model's states, with durations up to a new limit."""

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
    """Trains a GMM or a segmental GMM as the universal background model (UBM), by EM."""

    start: Input[Background]
    """The stage whose states training starts from: `kmeans`, or any trained GMM or HMM."""
    features: Input[Features] | None = None
    """The stage that makes the frames to train on. By default, they are those of `start`; others
    must have the same size."""
    max_duration: int | None = Field(None, ge=1, le=100)
    """The number of frames in the longest segment, which is Liu's τ. With 1, the model is a plain
    GMM. By default, it is as in `start`."""
    schedule: list[Phase] = Field([Phase(passes=5)], max_length=100)
    """The phases of training, each with its number of EM `passes` and the parameters that they
    `update` (by default, all)."""
    min_gain: PositiveFloat | None = None
    """The convergence threshold: a phase ends once a pass gains less than this in log likelihood
    per frame. By default, every pass is made."""
    initial_slope: float = Field(0, ge=0, le=10)
    """Every slope starts at this many standard deviations per frame, up or down at random. With 0,
    the slopes of `start` are kept."""
    seed: int = Field(0, ge=0)
    """The random seed from which the signs of the initial slopes are drawn."""

    def run(self, work: Work) -> Background:
        work.expect(rounds=sum(phase.passes for phase in self.schedule))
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
