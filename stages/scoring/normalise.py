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
    """The stage whose scores are normalised."""
    method: Literal["t", "z", "zt", "s", "as"] = "t"
    """The method is T-norm (`t`), Z-norm (`z`), ZT-norm (`zt`), S-norm (`s`), which is the mean of
    T-norm and Z-norm, or adaptive S-norm (`as`)."""
    cohort: int = Field(300, ge=2, le=100_000)
    """The most background speakers in the cohort of impostors."""
    min_cohort: int = Field(20, ge=2)
    """The fewest speakers in a cohort. With fewer the stage is left out, since so small a cohort
    does harm."""
    min_zt_cohort: int = Field(0, ge=0)
    """With fewer background speakers, `zt` is T-norm alone, since their Z-norm does harm."""
    otherwise: Input[Scorer] | None = None
    """The stage that stands in if this one is left out, for `scores` that are poor without
    normalisation, as cosines are. By default, `scores` stands in."""
    top: int = Field(100, ge=2)
    """The number of the highest cohort scores that adaptive S-norm uses."""
    by: str | None = None
    """The column of the corpus in which the cohort must match the side that it replaces, such as
    `sex`, or `handset` for H-norm. By default, the whole cohort is used."""
    seed: int = Field(0, ge=0)
    """The random seed from which the cohort's speakers are drawn."""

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
        method = self.method
        if method == "zt" and len(work.data.speakers) < self.min_zt_cohort:
            work.remark(f"T-norm alone, since ZT-norm takes {self.min_zt_cohort} speakers")
            method = "t"
        work.expect(rounds=2 if method in ("t", "z") else 4)
        return normalised(
            self.scores, method, self.cohort, self._fewest, self.top, self.by, self.seed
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
