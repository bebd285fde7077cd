"""The migration from format 1, which saved a recipe and numbered what each stage trained.

It builds the scorer that those stages gave in that release, and must not follow later changes to
them. The folder is left as it is, since its hash ties speakers and calibration to it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from ...kernels.evaluation.fusion import Fusion
from ...kernels.frontend import Analysis, PostProcessing
from ...kernels.states import Search
from ...stages.data.dataset import Dataset
from ...stages.data.utterances import Group
from ...stages.frontend.frames import Cepstra, Frames
from ...stages.frontend.read_features import ReadyMade
from ...stages.hmm.background import ChainBackground
from ...stages.items import Stored
from ...stages.scoring import scorers
from ...stages.stage import stages_in
from ...stages.ubm import inner_products, likelihoods
from ...stages.ubm.adaptation import BaumWelchStats, SpeakerModels
from ...stages.ubm.inner_products import InnerProducts
from ...stages.ubm.mixtures import MixtureBackground
from ...stages.vectors import transforms
from ...stages.vq import codebooks, speaker_gmms
from ...stages.work import Work
from .loading import Manifest, Tables, trained

# The settings that name other stages, and the two that only look as if they did.
INPUTS = {"features", "start", "background", "models", "vectors", "scores", "otherwise"}
NOT_INPUTS = {("speaker_gmms", "start"), ("chain", "models")}
# The earliest systems lack these settings of `adapt` and `concatenate`.
DEFAULTS = {"relevance_growth": 0.0, "weights": None}


def products_of(
    manifest: Manifest, tables: Tables, plugins: Sequence[ModuleType]
) -> dict[str, Any]:
    """Goes through the saved stages in order, and rebuilds each product from those before it."""
    of_plugins = {name: kind for module in plugins for name, kind in stages_in(module).items()}
    made: dict[str, Any] = {}
    for name, saved in manifest.stages.items():
        results = [trained(f"trained-{number}", tables) for number in manifest.trained[name]]
        do, settings = saved["do"], {key: value for key, value in saved.items() if key != "do"}
        if do in of_plugins:
            folders = dict.fromkeys(settings, manifest.folder)
            stage = of_plugins[do].model_validate(settings, context=folders)
            made[name] = stage.given(made).run(_Replay(manifest.dataset(), iter(results)))
        else:
            stage, last = _with_inputs(do, settings, made), results[-1] if results else None
            product = _model(do, stage, results) or _vectors(do, stage, last)
            made[name] = product or _scorer(do, stage, last, manifest)
    return {name: product for name, product in made.items() if product}


def _with_inputs(do: str, settings: dict[str, Any], made: dict[str, Any]) -> Any:
    """Gives the settings as attributes, with other stages' products in place of their names."""
    for key in settings.keys() & INPUTS:
        if isinstance(settings[key], list):
            settings[key] = tuple(made[each] for each in settings[key])
        elif (do, key) not in NOT_INPUTS:
            settings[key] = made.get(settings[key])
    return SimpleNamespace(**DEFAULTS | settings)


class _Replay(Work):
    """Hands a plugin its saved results in order. Its source is unchanged, so that order holds."""

    def __init__(self, data: Dataset, results: Iterator[Stored]) -> None:
        super().__init__(data)
        self._results = results

    def values(self, collection: Any, groups: Sequence[Group]) -> list[Any]:
        return [None] * len(groups)

    def keep(self, training: Any) -> Stored:
        return next(self._results)


def _updated(start: Any, s: Any) -> Any:
    """Gives the dataclass with each field that the settings `s` also have set to their value."""
    given = {each.name: getattr(s, each.name, None) for each in fields(start)}
    return replace(start, **{name: value for name, value in given.items() if value is not None})


def _model(do: str, s: Any, results: list[Stored]) -> Any:
    """Rebuilds a front end or a model from its settings `s`. Other kinds of stage give None."""
    match do:
        case "features":
            stored = max(s.cepstra, 1 if s.kind == "lpcc" else min(19, s.filters - 1))
            analysis = _updated(Analysis(), SimpleNamespace(**{**vars(s), "cepstra": stored}))
            return Frames(Cepstra(analysis), _updated(PostProcessing(), s))
        case "read_features":
            speech = "none" if s.energy_column is None else "both"
            return Frames(ReadyMade(s.energy_column), _updated(PostProcessing(speech=speech), s))
        case "kmeans":
            return MixtureBackground(s.features, results[-1], Search())
        case "split" | "read_gmm":
            search = _updated(Search("forward-backward"), s)
            return MixtureBackground(s.features, results[-1], search)
        case "train":
            features = s.features or s.start.features
            return MixtureBackground(features, results[-1], _updated(s.start.search, s))
        case "chain":
            search = Search("forward-backward", beam=500.0)
            missing = "refuse" if s.missing == "refuse" else "side by side"
            return ChainBackground(s.features, results[-1], search, results[0], 1, missing)
        case "train_chain":
            states = [s.start.trained, *results][-1]
            return replace(s.start, trained=states, search=_updated(s.start.search, s))
        case "adapt":
            statistics = _statistics(s, squares="variances" in s.update)
            relevances = s.relevance, s.relevance_growth, s.slope_relevance
            return SpeakerModels(
                statistics, frozenset(s.update), *relevances, s.passes, s.variance_floor
            )


def _statistics(s: Any, *, squares: bool = False) -> BaumWelchStats:
    return BaumWelchStats(s.background, _updated(s.background.search, s), squares)


def _vectors(do: str, s: Any, learnt: Any) -> Any:
    """Rebuilds a stage that makes vectors. Other kinds of stage give None."""
    match do:
        case "supervectors":
            if s.weighting == "even":
                return transforms.EvenSupervectors(_statistics(s), s.relevance, s.slopes)
            return inner_products.Supervectors(_statistics(s), s.relevance, s.slopes)
        case "ivectors":
            statistics = transforms.IvectorStatistics(_statistics(s), s.slopes, s.frame_weight)
            return transforms.Ivectors(learnt, statistics)
        case "nuisance":
            return transforms.WithoutNuisance(learnt, s.vectors)
        case "lda":
            return transforms.Discriminated(learnt, s.vectors)
        case "concatenate":
            return transforms.Concatenated(s.vectors, tuple(s.weights or [1.0] * len(s.vectors)))


def _scorer(do: str, s: Any, learnt: Any, manifest: Manifest) -> Any:
    """Rebuilds a scorer. A stage that no scorer holds, such as `augment`, gives None."""
    match do:
        case "score":
            search = _updated(s.models.evidence.search, s)
            return likelihoods.scorer_of(s.models, s.method, search, s.top, s.cosine_relevance)
        case "cosine":
            return InnerProducts(unit := transforms.UnitVectors(s.vectors, learnt), unit)
        case "plda":
            return transforms.plda_scorer(learnt, transforms.UnitVectors(s.vectors, None))
        case "codebooks":
            return codebooks.CodebooksStage.model_construct(**vars(s)).scorer(learnt)
        case "speaker_gmms":
            return speaker_gmms.SpeakerGmmsStage.model_construct(**vars(s)).scorer()
        case "fuse":
            return scorers.Fused(s.scores, Fusion(np.array(s.weights), s.offset), fitted=False)
        case "calibrate":
            is_left_out = not learnt or "remark" in learnt.arrays
            return s.scores if is_left_out else scorers.Calibrated(s.scores, learnt)
        case "normalise":
            fewest = min(s.min_cohort, s.cohort)
            if manifest.borrowed or len(manifest.cohort) < fewest:
                return s.otherwise or s.scores
            return scorers.normalised(s.scores, s.method, s.cohort, fewest, s.top, s.by, s.seed)
