"""Score normalisation: measuring each score against those of a cohort of impostors."""

from typing import Literal, Self

from pydantic import Field, model_validator

from ...cluster.errors import InputError
from ..data.dataset import Dataset
from ..products import Scorer
from ..stage import Input, Stage
from ..work import Work
from .scorers import normalised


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
        return normalised(
            self.scores, self.method, self.cohort, self._fewest, self.top, self.by, self.seed
        )

    def _why_not(self, data: Dataset) -> str | None:
        if data.background_is_enrolment:
            return "the only background speakers are the enrolled ones"
        if (n_speakers := len(data.speakers)) < self._fewest:
            return (
                f"a cohort of {n_speakers} speakers does more harm than good "
                f"(min_cohort is {self.min_cohort})"
            )
        return None
