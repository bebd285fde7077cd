"""One system out of several, each for the models of one kind."""

from typing import Self

from pydantic import Field, model_validator

from ...cluster.errors import InputError, suggestion
from ..data.dataset import Dataset
from ..products import Scorer
from ..stage import Input, Stage
from ..work import Work
from .scorers import Routed


class RouteStage(Stage):
    """Scores each model by the system for its value in a column, such as a system for each sex.

    A model with none of the values gets the mean of all the systems' scores.
    """

    scores: list[Input[Scorer]] = Field(min_length=2)
    """The stages whose scores are chosen from. They should be normalised or calibrated alike."""
    by: str
    """The column of the corpus whose value on a model's rows chooses its system."""
    values: list[str]
    """The value in that column for each of `scores`, such as `[f, m]`."""

    @model_validator(mode="after")
    def _has_a_value_for_each(self) -> Self:
        if not len(self.scores) == len(self.values) == len({*self.values}):
            raise ValueError(f"{len(self.scores)} systems need as many different `values`")
        return self

    def check(self, data: Dataset) -> None:
        if (column := self.by.lower()) not in data.columns:
            hint = suggestion(column, data.columns)
            raise InputError(f"`by` is {self.by}, a column that utterances.tsv lacks. {hint}")
        found = {data.column(column, [each]) for each in data.utterances}
        if unknown := [value for value in self.values if value not in found]:
            hint = suggestion(unknown[0], sorted(found - {""})) if found - {""} else "Fill it in."
            raise InputError(f"no row has the {column} {unknown[0]!r}. {hint}")

    def run(self, work: Work) -> Scorer:
        column, models = self.by.lower(), work.data.trials.models
        if n_others := sum(work.data.column(column, each) not in self.values for each in models):
            work.remark(f"{n_others:,} models have another {column} or none: they get the mean")
        return Routed(tuple(self.scores), column, tuple(self.values))
