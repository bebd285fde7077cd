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
from ..ubm.training import Flooring, Pass, after, doublings, remark_on_floors
from ..work import Work
from .background import Alignments, ChainBackground, chain_statistics_from, stored_form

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


class Triphones(Training, tag="triphones"):
    """Contexts are counted on forced alignments, which know where the pauses are."""

    start: ChainBackground
    min_count: int

    def train(self, work: Work) -> Arrays:
        found = work.values(Alignments(self.start), singly(work.data.background))
        phone_rows = (each["phones"].tolist() for each in found if each)
        return stored_form(self.start.model.in_contexts(phone_rows, self.min_count))


class Segments(Training, tag="segments"):
    start: ChainBackground
    max_duration: int
    durations: DurationModel

    def train(self, work: Work) -> Arrays:
        if (model := self.start.model).states.max_duration > 1:
            raise InputError("`start` has segments already: leave `max_duration` out.")
        spoken = model.inventory.spoken
        chain = with_segments(model.chain, self.max_duration, self.durations, spoken)
        return stored_form(replace(model, chain=chain))


class MoreGaussians(Training, tag="more_gaussians"):
    start: ChainBackground
    n_gaussians: int

    def train(self, work: Work) -> Arrays:
        chain = with_gaussians(self.start.model.chain, self.n_gaussians)
        return stored_form(replace(self.start.model, chain=chain))


class TrainChainStage(Searching, Flooring, Stage):
    """Trains an HMM or a segmental HMM as the UBM, by Baum-Welch (EM) on the background's texts."""

    start: Input[ChainBackground]
    """The `chain` or `train_chain` stage whose HMM training starts from."""
    triphones: bool = False
    """Whether phones get models of their own in common contexts, across words too. That makes some
    twenty times the states, so keep to one Gaussian in each unless speech is plentiful."""
    min_count: int = Field(30, ge=1)
    """The number of times that a triphone must occur to get a model. A rarer one backs off to a
    biphone, and then to the monophone."""
    max_duration: int | None = Field(None, ge=2, le=100)
    """The number of frames in the longest segment, which is Liu's τ. Setting it turns an HMM into a
    segmental HMM."""
    durations: DurationModel = "counted"
    """The duration model of segmental states is learnt (`counted`), `uniform`, or `geometric`, as
    the HMM's self-loops give it up to `max_duration`."""
    gaussians: int = Field(1, ge=1, le=64)
    """The least number of Gaussians in each state. They are doubled up to this (mixing up), and the
    schedule is run after each step."""
    schedule: list[Phase] = Field([Phase(passes=5)], max_length=100)
    """The phases of training, each with its number of EM `passes` and the parameters that they
    `update` (by default, all). An HMM's `durations` are its self-loops."""

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.starved == "reseed":
            raise ValueError("a chain's states each have their place, so `starved` must be `keep`")
        if self.durations != "counted" and not self.max_duration:
            raise ValueError("`durations` are those of segments: set `max_duration` too")
        return self

    def run(self, work: Work) -> ChainBackground:
        chain = replace(self.start.for_training(), search=self.search(self.start.search))
        sizes = doublings(self.start.n_gaussians, self.gaussians)
        passes = [frozenset(phase.update) for phase in self.schedule for _ in range(phase.passes)]
        if self.durations != "counted":
            passes = [update - {"durations"} for update in passes]
        work.expect(rounds=len(passes) * len(sizes) + (1 if self.triphones else 0))
        if self.triphones:
            chain = after(Triphones(chain, self.min_count), chain, work)
        if self.max_duration:
            chain = after(Segments(chain, self.max_duration, self.durations), chain, work)
        for size in sizes:
            if size > chain.n_gaussians:
                chain = after(MoreGaussians(chain, size), replace(chain, n_gaussians=size), work)
            for update in passes:
                chain = after(ChainPass(chain, update, self.flooring), chain, work)
        return replace(chain, unsaid=self.start.unsaid, ergodic_share=self.start.ergodic_share)

    def review(self, made: ChainBackground, work: Work) -> None:
        remark_on_floors(made, work)
        if (size := made.states.midpoints.size) > LARGE_MODEL:
            work.remark(
                f"with {made.states.n_states:,} Gaussians, the statistics of each test take "
                f"{4 * size / 1e6:.0f} MB or more: fewer `gaussians` save memory, time and disk"
            )
