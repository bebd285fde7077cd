"""Score normalisation: measuring each score against those of a cohort of impostors."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ...cluster.errors import InputError
from ...cluster.keys import key_of
from ..data.dataset import Dataset
from ..data.utterances import Group, Pairs
from ..products import Scorer
from ..stage import Input, Stage
from ..work import Work

PAIRS_AT_ONCE = 4_000_000
SMALLEST_DEVIATION = 1e-12

Side = Literal["models", "tests"]


class Normalised(Scorer):
    """T-norm puts a cohort in place of a trial's model; Z-norm, in place of its test."""

    raw: Scorer
    replaced: Side
    size: int
    min_size: int
    top: int | None
    by: str | None
    seed: int

    def score(self, work: Work, pairs: Pairs) -> np.ndarray:
        scores = self.raw.score(work, pairs)
        sides = [(pairs.models, pairs.rows), (pairs.tests, pairs.columns)]
        (replaced, replaced_at), (kept, kept_at) = (
            sides if self.replaced == "models" else sides[::-1]
        )
        kinds = [work.data.column(self.by, group) if self.by else "" for group in replaced]
        names, kind_of = np.unique(kinds, return_inverse=True)
        for kind, name in enumerate(names):
            own = np.flatnonzero(kind_of[replaced_at] == kind)
            places = kept_at[own]
            needed = np.flatnonzero(np.bincount(places))
            cohort = self._cohort(work, str(name))
            means, deviations = np.empty((2, len(kept)))
            groups = [kept[at] for at in needed.tolist()]
            means[needed], deviations[needed] = self._moments(work, cohort, groups)
            scores[own] = (scores[own] - means[places]) / deviations[places]
        return scores

    def _cohort(self, work: Work, kind: str) -> dict[str, Group]:
        """By speaker: all of their speech as a model, or one utterance as a test."""
        members = {}
        for speaker in _by_lot(self.seed, tuple(work.data.speakers)):
            group = work.data.speakers[speaker]
            if kind:
                group = tuple(u for u in group if work.data.column(self.by or "", [u]) == kind)
            if group and len(members) < self.size:
                members[speaker] = group if self.replaced == "models" else group[:1]
        if kind and len(members) < self.min_size:
            work.remark(
                f"only {len(members)} of the cohort have {self.by} {kind}, so all were used"
            )
            return self._cohort(work, "")
        return members

    def _moments(
        self, work: Work, cohort: dict[str, Group], groups: Sequence[Group]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean and deviation of each group's scores against the cohort."""
        members, places = [*cohort.values()], {speaker: at for at, speaker in enumerate(cohort)}
        moments = np.full((2, len(groups)), np.nan)
        step = max(1, PAIRS_AT_ONCE // len(members))
        for first in range(0, len(groups), step):
            some = groups[first : first + step]
            if self.replaced == "models":
                scores = self.raw.score(work, Pairs.every(members, some)).reshape(len(some), -1)
            else:
                scores = self.raw.score(work, Pairs.every(some, members)).reshape(-1, len(some)).T
            for row, group in enumerate(some):
                # Under ZT-norm the cohort is itself normalised, and nobody is their own impostor.
                if (place := places.get(work.data.background_speaker(group))) is not None:
                    scores[row, place] = np.nan
            moments[:, first : first + step] = _highest_moments(scores, self.top)
        return moments[0], np.maximum(moments[1], SMALLEST_DEVIATION)


@lru_cache(8)
def _by_lot(seed: int, speakers: tuple[str, ...]) -> list[str]:
    """By name, so that a smaller cohort is a part of a larger one."""
    return sorted(speakers, key=lambda speaker: key_of(seed, speaker))


def _highest_moments(scores: np.ndarray, top: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Of each row's `top` highest scores. NaNs are left out, and too few scores give NaN."""
    # One copy, changed in place: for a large corpus this is much of the client's own work.
    highest = np.array(scores if top is None else -np.sort(-scores)[:, :top], order="C")
    unknown = np.isnan(highest)
    counts = highest.shape[1] - np.count_nonzero(unknown, axis=1)
    counts = np.where(counts > 1, counts, np.nan)
    highest[unknown] = 0
    means = highest.sum(axis=1) / counts
    highest -= means[:, None]
    highest[unknown] = 0
    return means, np.sqrt(np.square(highest, out=highest).sum(axis=1) / counts)


class Mean(Scorer):
    systems: tuple[Scorer, ...]

    def score(self, work: Work, pairs: Pairs) -> np.ndarray:
        return np.mean([system.score(work, pairs) for system in self.systems], axis=0)


class NormaliseStage(Stage):
    """Normalises scores against a cohort of background speakers."""

    scores: Input[Scorer]
    """The system to normalise."""
    method: Literal["t", "z", "zt", "s", "as"] = "t"
    """T-norm, Z-norm, Z then T, the mean of both (S), or that on the `top` scores (adaptive S)."""
    cohort: int = Field(300, ge=2, le=100_000)
    """The most speakers in a cohort."""
    min_cohort: int = Field(20, ge=2)
    """With fewer background speakers the stage is left out: so small a cohort does harm."""
    otherwise: Input[Scorer] | None = None
    """The system to stand in then, if `scores` are poor without normalising, as cosines are."""
    top: int = Field(100, ge=2)
    """How many of the highest cohort scores adaptive S-norm uses."""
    by: str | None = None
    """A column in which the cohort matches the side it replaces: `sex`, `handset` (H-norm)."""
    seed: int = Field(0, ge=0)
    """Of the choice of speakers."""

    @model_validator(mode="after")
    def _leaves_two_impostors(self) -> Self:
        if self.method == "zt" and self._fewest < 3:
            raise ValueError("ZT-norm needs a `cohort` and a `min_cohort` of 3 or more")
        return self

    @property
    def _fewest(self) -> int:
        return min(self.min_cohort, self.cohort)

    def check(self, data: Dataset) -> None:
        if self.by is not None and self.by.lower() not in data.columns:
            raise InputError(
                f"`by` is {self.by}, but the corpus has no such column to match a cohort on. "
                f"Choose from: {', '.join(data.columns)}."
            )

    def run(self, work: Work) -> Scorer:
        if reason := self._why_not(work.data):
            work.remark(f"left out, since {reason}")
            return self.otherwise or self.scores
        work.expect(2 if self.method in ("t", "z") else 4)
        match self.method:
            case "t":
                return self._against("models", self.scores)
            case "z":
                return self._against("tests", self.scores)
            case "zt":
                return self._against("models", self._against("tests", self.scores))
            case "s" | "as":
                return Mean(
                    (self._against("models", self.scores), self._against("tests", self.scores))
                )

    def _why_not(self, data: Dataset) -> str | None:
        if data.borrowed:
            return "the only background speakers are the enrolled ones"
        if (n_speakers := len(data.speakers)) < self._fewest:
            return (
                f"a cohort of {n_speakers} speakers does more harm than good "
                f"(min_cohort is {self.min_cohort})"
            )
        return None

    def _against(self, replaced: Side, raw: Scorer) -> Normalised:
        top = self.top if self.method == "as" else None
        by = self.by and self.by.lower()
        return Normalised(raw, replaced, self.cohort, self._fewest, top, by, self.seed)
