"""Training a chain on the background speech, after growing it in one or more ways."""

from dataclasses import replace
from typing import Self

from pydantic import Field, model_validator

from ...cluster.errors import InputError
from ...kernels.chain.states import DurationModel, reestimate, with_gaussians, with_segments
from ...kernels.estimation import Floors
from ..data.utterances import singly
from ..items import Arrays, Training
from ..products import arrays_of
from ..stage import Input, Stage
from ..ubm.searching import Searching
from ..ubm.train import Phase
from ..ubm.training import Flooring, Pass, after, remark_on_floors
from ..work import Work
from .background import Alignments, ChainBackground, chain_statistics_from, stored_form
from .model import ChainModel

LARGE_MODEL = 250_000  # midpoints' values


class ChainPass(Pass, tag="chain_pass"):
    start: ChainBackground

    def train(self, work: Work) -> Arrays:
        arrays = super().train(work)
        arrays["starved"][-1] -= self.start.n_gaussians  # the stand-in is meant to get no frames
        return arrays

    def estimate(self, totals: Arrays, floors: Floors) -> Arrays:
        chain = self.start.model.chain
        chain = reestimate(chain, chain_statistics_from(totals), self.update, floors)
        return {**arrays_of(chain.states), "loops": chain.loops}


class Growth(Training):
    start: ChainBackground

    def grow(self, model: ChainModel, work: Work) -> ChainModel:
        raise NotImplementedError

    def train(self, work: Work) -> Arrays:
        return stored_form(self.grow(self.start.model, work))


class Triphones(Growth, tag="triphones"):
    """Contexts are counted on the best paths, which know where the pauses are."""

    min_count: int

    def grow(self, model: ChainModel, work: Work) -> ChainModel:
        found = work.values(Alignments(self.start), singly(work.data.background))
        phone_rows = (each["phones"].tolist() for each in found if each)
        return model.in_contexts(phone_rows, self.min_count)


class Segments(Growth, tag="segments"):
    max_duration: int
    durations: DurationModel

    def grow(self, model: ChainModel, work: Work) -> ChainModel:
        if model.states.max_duration > 1:
            raise InputError("`start` has segments already: leave `max_duration` out.")
        spoken = model.inventory.spoken
        chain = with_segments(model.chain, self.max_duration, self.durations, spoken)
        return replace(model, chain=chain)


class MoreGaussians(Growth, tag="more_gaussians"):
    n_gaussians: int

    def grow(self, model: ChainModel, work: Work) -> ChainModel:
        return replace(model, chain=with_gaussians(model.chain, self.n_gaussians))


class TrainChainStage(Searching, Flooring, Stage):
    """Trains an HMM or a segmental HMM on the background's texts, by EM."""

    start: Input[ChainBackground]
    """A `chain` stage, or a trained chain."""
    triphones: bool = False
    """Gives phones models of their own in common contexts, across words too. That makes some
    twenty times the states, so keep to one Gaussian in each unless speech is plentiful."""
    min_count: int = Field(30, ge=1)
    """How often a triphone must occur to get a model; else its biphone; else the phone serves."""
    max_duration: int | None = Field(None, ge=2, le=100)
    """τ: makes a segmental HMM of an HMM, with states that last up to this many frames."""
    durations: DurationModel = "counted"
    """Of those states: learnt, all alike, or as the HMM's self-loops give them, cut at τ."""
    gaussians: int = Field(1, ge=1, le=64)
    """In each state, at least. They are doubled up to this, with the schedule after each step."""
    schedule: list[Phase] = Field([Phase(passes=5)], max_length=100)
    """Phases, each with its `passes` and the parameters that they `update` (by default, all).
    An HMM's `durations` are its self-loops."""

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.starved == "reseed":
            raise ValueError("a chain's states each have their place, so `starved` must be `keep`")
        if self.durations != "counted" and not self.max_duration:
            raise ValueError("`durations` are those of segments: set `max_duration` too")
        return self

    def run(self, work: Work) -> ChainBackground:
        chain = replace(self.start.for_training(), search=self.search(self.start.search))
        sizes = self._doublings()
        passes = [frozenset(phase.update) for phase in self.schedule for _ in range(phase.passes)]
        if self.durations != "counted":
            passes = [update - {"durations"} for update in passes]
        work.expect(len(passes) * len(sizes) + self.triphones)
        if self.triphones:
            chain = after(Triphones(chain, self.min_count), chain, work)
        if self.max_duration:
            chain = after(Segments(chain, self.max_duration, self.durations), chain, work)
        for size in sizes:
            if size > chain.n_gaussians:
                chain = after(MoreGaussians(chain, size), replace(chain, n_gaussians=size), work)
            for update in passes:
                chain = after(ChainPass(chain, update, self.flooring), chain, work)
        return replace(chain, unsaid=self.start.unsaid)

    def review(self, made: ChainBackground, work: Work) -> None:
        remark_on_floors(made, work)
        if (size := made.states.midpoints.size) > LARGE_MODEL:
            work.remark(
                f"with {made.states.n_states:,} Gaussians, the statistics of each test take "
                f"{4 * size / 1e6:.0f} MB or more: fewer `gaussians` save memory, time and disk"
            )

    def _doublings(self) -> list[int]:
        """The Gaussians a state in each run of the schedule."""
        sizes = [self.start.n_gaussians]
        while sizes[-1] < self.gaussians:
            sizes.append(min(2 * sizes[-1], self.gaussians))
        return sizes
