"""Fusion and calibration: a weighted sum of systems' scores."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import Field, model_validator

from ...cluster.errors import InputError
from ...kernels.evaluation.fusion import Fusion, cross_validated, fit_fusion
from ..data.dataset import Dataset
from ..data.utterances import Pairs
from ..products import Scorer
from ..stage import File, Input, Stage
from ..work import Work
from .scorers import Fused, scores_of

# Tables are imported where they are used, so that a trained system starts without pandas.
if TYPE_CHECKING:
    from ..corpus import Corpus


class CrossValidated(Scorer, tag="cross_validated"):
    """Each trial is fused by weights fitted on trials that hold neither of its speakers."""

    systems: tuple[Scorer, ...]
    folds: int
    prior: float

    @property
    def calibrated(self) -> bool:
        return True

    def score(self, work: Work, pairs: Pairs) -> np.ndarray:
        from ..corpus.speakers import find_speakers

        if pairs is not work.data.trials:
            raise InputError(
                "a fusion by cross-validation scores only the trials, and no cohort or new "
                "recordings. Normalise before fusing, or give `weights` or `development`."
            )
        corpus, scores = _labelled(work.data), scores_of(self.systems, work, pairs)
        is_target, fusions = corpus.trials["target"].to_numpy(), []

        def predict(fitted: np.ndarray, applied: np.ndarray) -> np.ndarray:
            fusions.append(_fit(scores[fitted], is_target[fitted], self.prior))
            return fusions[-1](scores[applied])

        fused = cross_validated(predict, find_speakers(corpus.trials, corpus).of_trials, self.folds)
        weights, offsets = zip(*((each.weights, each.offset) for each in fusions), strict=True)
        mean = Fusion(np.mean(weights, axis=0), float(np.mean(offsets)))
        work.remark(f"cross-validated over speakers; on average {_described(mean)}")
        return fused


def _fit(scores: np.ndarray, is_target: np.ndarray, prior: float) -> Fusion:
    scored = ~np.isnan(scores).any(axis=1)
    try:
        return fit_fusion(scores[scored], is_target[scored], prior=prior)
    except ValueError as error:
        raise InputError(
            f"a fusion cannot be fitted: it {error}. Use more speakers, or give `weights`."
        ) from None


def _described(fusion: Fusion) -> str:
    weights = ", ".join(f"{weight:.4g}" for weight in fusion.weights)
    return f"weights [{weights}], offset {fusion.offset:.4g}"


def _labelled(data: Dataset) -> "Corpus":
    if data.corpus_with_answers is None or "target" not in data.corpus_with_answers.trials:
        raise InputError(
            "cross-validation needs labelled trials. Give `weights`, or `development` trials."
        )
    return data.corpus_with_answers


class FuseStage(Stage):
    """Adds up systems' scores by given weights, or fuses and calibrates by logistic regression."""

    scores: list[Input[Scorer]] = Field(min_length=1)
    """The stages whose scores are fused. A list of one, without `weights`, calibrates that
    system."""
    weights: list[float] | None = None
    """The fusion weights, one for each of `scores`. By default, they are fitted by logistic
    regression, which gives log-likelihood ratios."""
    offset: float = 0
    """The constant that is added to the weighted sum when `weights` are given."""
    development: File | None = None
    """The file of labelled development trials to fit on, which name the corpus's models and tests
    as its own trials do. By default, weights are fitted by cross-validation over the trials'
    speakers."""
    folds: int = Field(5, ge=3, le=20)
    """The number of folds of speakers in cross-validation. Each fit leaves out two, since a trial
    has two speakers."""
    prior: float = Field(0.5, gt=0, lt=1)
    """The target prior of the logistic regression, which is the share of its weight that lies on
    target trials."""
    otherwise: Input[Scorer] | None = None
    """The stage that takes the fusion's place if one of `scores` is left out. By default, a fit is
    made on the stand-ins, and given `weights` give way to the system with the greatest."""

    @model_validator(mode="after")
    def _has_one_source_of_weights(self) -> Self:
        if self.weights is None and self.offset:
            raise ValueError("`offset` goes with `weights`; a fit finds its own")
        if self.weights is not None and self.development:
            raise ValueError("give `weights` or `development` trials to fit them on, not both")
        if self.weights is not None and len(self.weights) != len(self.scores):
            raise ValueError(f"{len(self.scores)} systems need as many weights, not {self.weights}")
        return self

    def check(self, data: Dataset) -> None:
        if self.development and data.corpus_with_answers:
            from .development import read_development

            read_development(self.development, data.corpus_with_answers)
        elif self.weights is None:
            _labelled(data)

    def instead(self, stand_ins: Mapping[str, str], work: Work) -> str | None:
        """The input to hand on, if the fusion cannot do without the systems that were left out."""
        names = self.inputs()["scores"]
        if not (lacking := [name for name in names if name in stand_ins]):
            return None
        if self.weights is None and self.otherwise is None:
            for name in lacking:
                work.remark(f"fitted on {stand_ins[name]}, since {name} was left out")
            return None
        work.remark(f"left out, since it needs {' and '.join(lacking)}")
        if self.otherwise is not None:
            return self.inputs()["otherwise"][0]
        return names[int(np.argmax(self.weights or ()))]

    def run(self, work: Work) -> Scorer:
        systems, corpus = tuple(self.scores), work.data.corpus_with_answers
        if self.weights is not None:
            return Fused(systems, Fusion(np.array(self.weights), self.offset), fitted=False)
        if self.development and corpus:
            from .development import read_development, speakers_in, work_on

            development = read_development(self.development, corpus)
            if shared := speakers_in(development) & speakers_in(corpus):
                work.remark(
                    f"{len(shared)} speakers are in the development trials and in the reported "
                    "ones, which may flatter the fusion"
                )
            other = work_on(development, work)
            scores = scores_of(systems, other, other.data.trials)
            fusion = _fit(scores, development.trials["target"].to_numpy(), self.prior)
            if n_unscored := np.isnan(scores).any(axis=1).sum():
                work.remark(f"left out {n_unscored:,} development trials that lack a score")
            n_fitted = len(scores) - n_unscored
            work.remark(f"fitted on {n_fitted:,} development trials: {_described(fusion)}")
            return Fused(systems, fusion, fitted=True)
        if any(isinstance(part, CrossValidated) for each in systems for part in each.all_parts):
            raise InputError(
                "a cross-validated fusion cannot feed another, which would then see its own "
                "trials' labels. Fuse the uncalibrated systems in one stage."
            )
        return CrossValidated(systems, self.folds, self.prior)
