"""What NAP, LDA, PLDA and i-vectors share to learn session variability from the background."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, ClassVar

import numpy as np

from ...cluster.errors import InputError
from ...cluster.keys import found_in
from ...kernels.compensation.plda import Scatter
from ..data.utterances import Group, singly
from ..frontend.copies import Copies
from ..items import (
    AlreadyReportedError,
    Arrays,
    Collection,
    Computation,
    Item,
    Stored,
    Sum,
    Together,
    Training,
)
from ..products import Vectors
from ..stage import Stage
from ..ubm.training import require_speech
from ..work import Work

VECTOR_SECONDS = 2.0  # a vector's share of a block, as if it were so much audio
LARGEST_SCATTER = 2048  # values in a vector, whose square is summed

NO_SESSIONS = (
    "the background does not show how sessions differ. That takes several speakers, with two "
    "recordings of some, or `copies` from an `augment` stage"
)


class CompensationTraining(Training):
    """A training whose result fits its own speakers far better than it fits any others."""


class CompensationStage(Stage):
    """A stage whose training may say, in an array "remark", what it had to do without."""

    needs_speakers: ClassVar[bool] = True

    def review(self, made: Computation, work: Work) -> None:
        learnt = next(found_in([part.parts for part in made.all_parts], Stored))
        if "remark" in learnt.arrays:
            work.remark(str(learnt.arrays["remark"]))


def with_remark(text: str) -> Arrays:
    return {"remark": np.array(text)}


def sessions(source: Collection[Any], copies: Copies | None, work: Work) -> list[Group]:
    """Each background speaker's utterances and copies, whose results are then in the store."""
    groups = with_copies(source, copies, work)
    analyse_copies(groups, copies, work)
    work.fill(source, singly([each for group in groups for each in group]))
    return groups


def with_copies(source: Collection[Any], copies: Copies | None, work: Work) -> list[Group]:
    """Each background speaker's utterances, and after them their copies."""
    groups = [*work.data.speakers.values()]
    return copies.added_to(groups, source, work) if copies else groups


def analyse_copies(groups: Sequence[Group], copies: Copies | None, work: Work) -> None:
    """Simulates each copy once for all the front ends that will read it."""
    if copies and copies.front_ends:
        made = [each for group in groups for each in group if each.effect]
        work.fill(Together(copies.front_ends), singly(made))


class SpeakerSum(Sum):
    """A sum over `sessions`, so each item is a speaker. It reads no audio: blocks can be large."""

    def weight(self, group: Group) -> float:
        return VECTOR_SECONDS * len(group)

    def usable(self, items: Sequence[Item], source: Collection[Any]) -> tuple[list[Any], list[int]]:
        """The result of each utterance that has one, and the number of its speaker."""
        values, speakers = [], []
        for speaker, item in enumerate(items):
            with suppress(AlreadyReportedError):
                values += item.values(source)
            speakers += [speaker] * (len(values) - len(speakers))
        return values, speakers


class VectorSum(SpeakerSum):
    vectors: Vectors

    def compute(self, items: Sequence[Item]) -> Arrays:
        found, speakers = self.usable(items, self.vectors)
        if not found:
            return {}
        return self.of(np.stack([each["vector"] for each in found]), np.array(speakers))

    def of(self, vectors: np.ndarray, speakers: np.ndarray) -> Arrays:
        """From a block's vectors (N, V), and the number of each one's speaker."""
        raise NotImplementedError


class ScatterSum(VectorSum, tag="scatter_sum"):
    def of(self, vectors: np.ndarray, speakers: np.ndarray) -> Arrays:
        if vectors.shape[1] > LARGEST_SCATTER:
            raise InputError(
                f"LDA and PLDA take vectors of up to {LARGEST_SCATTER:,} values, not "
                f"{vectors.shape[1]:,}. Use `ivectors`, or `nuisance` and `cosine` on supervectors."
            )
        scatter = Scatter.of(vectors, speakers)
        return {"within": scatter.within, **{str(n): means for n, means in scatter.means.items()}}


def scatter_of(vectors: Vectors, copies: Copies | None, work: Work) -> Scatter:
    totals = dict(require_speech(work.total(ScatterSum(vectors), sessions(vectors, copies, work))))
    return Scatter(totals.pop("within"), {int(n): totals[n] for n in sorted(totals, key=int)})
