"""The stage that takes a trained part, or the whole scorer, from an exported system."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Self

from pydantic import model_validator

from ...cluster import plugins
from ...cluster.errors import InputError, suggestion
from ...stages.data.dataset import Dataset
from ...stages.frontend.bandwidth import NARROW_RATE, corpus_rate
from ...stages.frontend.frames import Cepstra
from ...stages.items import Computation
from ...stages.products import Scorer, TiledScorer
from ...stages.stage import File, Stage
from ...stages.work import Work
from .loading import Manifest
from .scoring import Scoring
from .system_parts import PartsInStore, WithSavedCohort

SCORING_ROUNDS = 12  # a guess, for the progress bar


class ReadSystemStage(Stage):
    """Takes a trained part from an exported system, with all that the part is made from."""

    system: File
    """The folder that `segvox export system` wrote."""
    stage: str | None = None
    """The name of the stage that made the part in the system's recipe, such as `ubm` or `plda`. By
    default, it is the whole system, with its cohort."""

    @model_validator(mode="after")
    def _holds_the_part(self) -> Self:
        try:
            made = self._scoring().made
        except InputError as error:
            raise ValueError(str(error).removesuffix(".")) from None
        if self.stage is not None and self.stage.lower() not in made:
            hint = suggestion(self.stage, made).rstrip(".")
            raise ValueError(f"{self.system} holds nothing of a stage {self.stage}. {hint}")
        return self

    def product(self) -> type:  # pyright: ignore[reportIncompatibleMethodOverride]
        """Gives the kind of the part, which only the system can tell."""
        return Scorer if isinstance(part := self._part(), Scorer) else type(part)

    def check(self, data: Dataset) -> None:
        if self.learn_from:
            raise InputError(
                "a part of a system is trained already. Give `learn_from` to a later stage."
            )
        _run_self_test(self.system, Manifest.read(self.system).digest)

    def run(self, work: Work) -> Computation:
        manifest, scoring, parts = Manifest.read(self.system), self._scoring(), PartsInStore(work)
        _remark_on_leaks(manifest, work)
        part = parts.copy(self._part())
        _remark_on_band(part, work)
        if scoring.data.speakers and isinstance(part, Scorer) and not isinstance(part, TiledScorer):
            cohort = parts.cohort(scoring, manifest.digest)
            work.expect(rounds=len(cohort.values) + SCORING_ROUNDS)
            return WithSavedCohort(part, cohort)
        return part

    def _scoring(self) -> Scoring:
        return _untested(self.system, Manifest.read(self.system).digest)

    def _part(self) -> Computation:
        return self._scoring().made[self.stage.lower()] if self.stage else self._scoring().scorer


def _remark_on_leaks(manifest: Manifest, work: Work) -> None:
    sides = (*work.data.trials.models, *work.data.trials.tests)
    if n_heard := len(manifest.trained_on() & {u.fingerprint for group in sides for u in group}):
        work.remark(f"was trained on {n_heard:,} of the trials' own recordings, which flatters it")


def _remark_on_band(part: Computation, work: Work) -> None:
    rates = [each.analysis.rate for each in part.all_parts if isinstance(each, Cepstra)]
    if max(rates, default=0) > NARROW_RATE and corpus_rate(work).rate == NARROW_RATE:
        work.remark(
            "is made for wide-band speech, and some of this corpus has only the telephone band. "
            "A system that is trained with `rate: 8000` may do better"
        )


@lru_cache(4)
def _untested(folder: Path, digest: str) -> Scoring:
    """Loads a system, but scores nothing yet: workers may still be forked from this process."""
    return Scoring.load(replace(Manifest.read(folder), self_test=None), _plugin_files())


@lru_cache(4)
def _run_self_test(folder: Path, digest: str) -> None:
    Scoring.load(Manifest.read(folder), _plugin_files())


def _plugin_files() -> list[str]:
    """Lists the plugins that the user has named, which alone a system may use."""
    return [each.filename for each in plugins.loaded() if Path(each.filename).is_file()]
