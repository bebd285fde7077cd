"""The stage of nuisance attribute projection (NAP), and its training."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain

import numpy as np
from pydantic import Field

from ...kernels.compensation import nuisance
from ..data.utterances import Group, singly
from ..frontend.copies import Copies
from ..items import Arrays, Collection, Item, Lifetime, Stored, Training
from ..products import Vectors
from ..stage import Input
from ..ubm.training import require_speech
from ..work import Work
from .compensation import (
    NO_SESSIONS,
    CompensationStage,
    CompensationTraining,
    SpeakerSum,
    analyse_copies,
    with_copies,
    with_remark,
)
from .embeddings import are_pretrained
from .transforms import WithoutNuisance

OWN_DIRECTIONS, PRETRAINED_DIRECTIONS = 50, 1
LARGEST_SHARE = 0.25  # of a vector's dimensions that may be removed


class Deviations(Collection[Arrays], tag="deviations"):
    """A speaker's vectors less their mean: the "deviations" (N, V), which every pass reads."""

    kept = True

    vectors: Vectors

    def lifetime(self, group: Group) -> Lifetime:
        return Lifetime.RUN

    def compute(self, item: Item) -> Arrays:
        vectors = np.array([each["vector"] for each in item.values(self.vectors)], np.float32)
        vectors -= vectors.mean(axis=0)
        return {"deviations": vectors}


class ScatterProduct(SpeakerSum, tag="scatter_product"):
    """The last pass's basis, or a random one, times the scatter within speakers."""

    deviations: Deviations
    n_directions: int
    seed: int
    previous: Stored | None

    def basis(self, n_values: int) -> np.ndarray:
        if self.previous:
            return self.previous.arrays["basis"]
        return _first_basis(n_values, self.n_directions, self.seed)

    def compute(self, items: Sequence[Item]) -> Arrays:
        found = [each["deviations"] for item in items if (each := item.get(self.deviations))]
        if not found:
            return {}
        product = nuisance.scatter_times(self.basis(found[0].shape[1]), [*chain(*found)])
        return {"product": np.ascontiguousarray(product)}


@lru_cache(4)  # every task of a first pass needs it, and again in each fold
def _first_basis(n_values: int, n_directions: int, seed: int) -> np.ndarray:
    return nuisance.first_basis(n_values, n_directions, np.random.default_rng(seed))


class NapPass(Training, tag="nuisance_search"):
    """One pass of subspace iteration towards the main axes of the scatter within speakers."""

    lifetime = Lifetime.RUN

    vectors: Vectors
    copies: Copies | None
    n_directions: int
    seed: int
    previous: Stored | None

    def train(self, work: Work) -> Arrays:
        step = ScatterProduct(Deviations(self.vectors), self.n_directions, self.seed, self.previous)
        speakers = with_copies(self.vectors, self.copies, work)
        product = require_speech(work.total(step, speakers))["product"]
        if not product.any():
            return {"basis": product[:0]}
        return {"basis": nuisance.main_axes(step.basis(product.shape[1]), product)}


class NapDirections(CompensationTraining, tag="nuisance_directions"):
    vectors: Vectors
    copies: Copies | None
    n_directions: int
    passes: int
    seed: int

    def train(self, work: Work) -> Arrays:
        work.fill(self.vectors, singly(work.data.background))  # which later stages read too
        speakers = with_copies(self.vectors, self.copies, work)
        analyse_copies(speakers, self.copies, work)
        work.fill(Deviations(self.vectors), speakers)
        found = None
        for _ in range(self.passes):
            search = NapPass(self.vectors, self.copies, self.n_directions, self.seed, found)
            found = work.keep(search)
        assert found
        basis = found.arrays["basis"]
        directions = basis[: min(self.n_directions, int(LARGEST_SHARE * basis.shape[1]))]
        if len(directions) == self.n_directions:
            return {"directions": directions}
        remark = f"removed {len(directions)} directions: the vectors are too few or short for more"
        return {
            "directions": directions,
            **with_remark(remark if len(basis) else f"removed nothing, since {NO_SESSIONS}"),
        }


class NuisanceStage(CompensationStage):
    """Removes the directions of session variability, by nuisance attribute projection (NAP)."""

    vectors: Input[Vectors]
    """The stage that makes the vectors to compensate, such as supervectors."""
    copies: Input[Copies] | None = None
    """The `augment` stage whose simulated sessions are trained on, beside the background's own."""
    directions: int | None = Field(None, ge=1, le=1000)
    """The number of nuisance directions to remove, which is NAP's rank. It is held to a quarter of
    a vector's size. By default, it is 50, but 1 for an encoder's or ready-made vectors, which lose
    speakers' differences with more."""
    passes: int = Field(3, ge=1, le=100)
    """The number of passes over the background's vectors. Each finds the directions more
    exactly."""
    seed: int = Field(0, ge=0)
    """The random seed from which the first directions are drawn."""

    @property
    def needs_speakers(self) -> bool:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.copies is None

    def run(self, work: Work) -> Vectors:
        work.expect(rounds=1 + self.passes)
        usual = PRETRAINED_DIRECTIONS if are_pretrained(self.vectors) else OWN_DIRECTIONS
        directions = self.directions or usual
        training = NapDirections(self.vectors, self.copies, directions, self.passes, self.seed)
        return WithoutNuisance(work.keep(training), self.vectors)
