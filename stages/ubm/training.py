"""A pass of EM over the background speech. Each is kept, so training resumes pass by pass."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, TypeVar

import numpy as np
from pydantic import Field, PositiveFloat

from ...cluster.errors import InputError
from ...kernels import estimation
from ...kernels.estimation import Floors, Parameter
from ...kernels.states import Statistics
from ..data.utterances import singly
from ..items import Arrays, Item, Sum, Training, joined
from ..products import Background, arrays_of, states_from, statistics_from
from ..stage import Settings
from ..work import Work
from .mixtures import expected_occupancy

Model = TypeVar("Model", bound=Background)


class NoBackgroundError(InputError):
    """A training found no usable speech. The run's list of bad files says why."""


class Flooring(Settings):
    """These settings keep a state with little data usable."""

    variance_floor: PositiveFloat = Field(0.01, le=10_000)
    """The variance floor of each state, as a share of the feature's global variance."""
    absolute_floor: bool = False
    """Whether `variance_floor` is in the features' own units, as Liu's is, and not a share."""
    min_frames: PositiveFloat = Field(3, le=10_000)
    """The minimum occupancy: a state that emits fewer frames than this in a pass is starved."""
    starved: Literal["keep", "reseed"] = "keep"
    """A starved state can `keep` its values, or give way to half of the heaviest state
    (`reseed`)."""

    @property
    def flooring(self) -> "Flooring":
        """These settings without those of the stage that inherits them."""
        return Flooring(**{name: getattr(self, name) for name in Flooring.model_fields})

    def floors(self, statistics: Statistics) -> Floors:
        unit = 1.0 if self.absolute_floor else estimation.global_variance(statistics)
        variance = np.maximum(self.variance_floor * unit, estimation.SMALLEST_VARIANCE)
        return Floors(variance=variance, frames=self.min_frames)


class Expectation(Sum, tag="expectation"):
    """The E step: sums the Baum-Welch statistics of speech under a UBM."""

    background: Background

    def compute(self, items: Sequence[Item]) -> Arrays:
        decoder = self.background.own_decoder(self.background.search)
        return arrays_of(decoder.statistics(joined(items), squares=True))


class Pass(Training, tag="pass"):
    """One pass of EM: sums the statistics of the background, and re-estimates the UBM from them."""

    start: Background
    update: frozenset[Parameter]
    flooring: Flooring

    def train(self, work: Work) -> Arrays:
        totals = work.total(Expectation(self.start), singly(work.data.background))
        statistics = statistics_from(require_speech(totals))
        floors = self.flooring.floors(statistics)
        states = states_from(estimated := self.estimate(totals, floors))
        starved = statistics.frames < floors.frames
        measures = {
            "curve": statistics.log_likelihood / statistics.frames.sum(),
            "starved": starved.sum(),
            "floored": (states.variances <= floors.variance).sum(),
        }
        before = self.start.trained.arrays
        history = {name: np.append(before[name], value) for name, value in measures.items()}
        usage = statistics.segments
        if self.flooring.starved == "reseed" and starved.any():
            states = estimation.reseed(states, starved)
            usage = expected_occupancy(states) * usage.sum()
        return {**before, **estimated, **arrays_of(states), **history, "usage": usage}

    def estimate(self, totals: Arrays, floors: Floors) -> Arrays:
        """The new states, and whatever else the model learns."""
        statistics = statistics_from(totals)
        return arrays_of(estimation.estimate(self.start.states, statistics, self.update, floors))


def after(training: Training, background: Model, work: Work) -> Model:
    """Trains, and gives the UBM with the result as its states."""
    return replace(background, trained=work.keep(training))


def doublings(first: int, last: int) -> list[int]:
    """Lists the sizes through which a model grows by splitting, from `first` up to `last`."""
    sizes = [first]
    while sizes[-1] < last:
        sizes.append(min(2 * sizes[-1], last))
    return sizes


def require_speech(totals: Arrays) -> Arrays:
    if not totals:
        raise NoBackgroundError(
            "none of the background recordings is usable. Mend them, or add others."
        )
    return totals


def remark_on_floors(background: Background, work: Work) -> None:
    if len((arrays := background.trained.arrays)["curve"]):
        if starved := arrays["starved"][-1]:
            work.remark(f"{starved} of {background.states.n_states} states were starved of frames")
        if floored := arrays["floored"][-1]:
            work.remark(f"{floored} of {background.states.variances.size} variances were floored")
