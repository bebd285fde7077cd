"""Segmental GMMs on plain arrays, in scikit-learn's manner.

Everywhere, `X` is one utterance's frames, of shape (frames, features), or a list of utterances.
No segment spans two utterances, nor a pause that the frames of an opened run mark.
"""

from dataclasses import dataclass, field, fields, replace
from importlib import import_module
from typing import Any, Literal, Self, TypeVar

import numpy as np
import xarray as xr
from pydantic import ValidationError

from ...cluster.errors import InputError, suggestion
from ...kernels.gaussians import GAUSSIAN
from ...kernels.mixture import BestPath, Mixture
from ...kernels.states import Search, States
from ...stages.data.utterances import Pairs, Utterance
from ...stages.engine.memory_work import Memory, MemoryWork, names_of
from ...stages.items import Arrays, Computation
from ...stages.products import Background, Speech
from ...stages.stage import Stage
from ...stages.ubm.adapt import AdaptStage
from ...stages.ubm.adaptation import SpeakerModels
from ...stages.ubm.kmeans import KmeansStage
from ...stages.ubm.score import ScoreStage
from ...stages.ubm.train import TrainStage
from .array_work import GIVEN, ArrayWork, as_utterances, in_memory
from .segments import segmentation

Kind = TypeVar("Kind", bound=Stage)

FLAT_PASSES = 2  # before slopes and durations are learnt
SEGMENTAL_ADAPTATION = {"paths": "forward-backward", "scale": 0.2}


class _Model:
    """What a background model and a speaker's share: states, and a way to search them."""

    def _parts(self) -> tuple[States, Search]:
        raise NotImplementedError

    def __getattr__(self, name: str) -> np.ndarray:
        """Gives `midpoints_` and the other fields of the states."""
        if name not in (f"{each.name}_" for each in fields(States)):
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        return getattr(self._parts()[0], name[:-1])

    def segment(self, X: Any) -> xr.Dataset:
        """Finds the best path through the states.

        Args:
            X: The frames. Those of several utterances are joined end to end.

        Returns:
            `state`, `first_frame` and `duration` by segment; and by frame and feature, the
            `frames` and the `fitted` values on their states' lines.
        """
        frames, path = self._best_path(X)
        if isinstance(X, xr.DataArray) and X.dims == ("frame", "feature"):
            return segmentation(X.compute(), path, self._parts()[0])
        return segmentation(xr.DataArray(frames, dims=("frame", "feature")), path, self._parts()[0])

    def predict(self, X: Any) -> np.ndarray:
        """Gives the state (frames,) that emits each frame of `X` on the best path."""
        path = self._best_path(X)[1]
        return np.repeat(path.states, path.durations)

    def _best_path(self, X: Any) -> tuple[np.ndarray, BestPath]:
        utterances = self._checked(X)
        starts = np.cumsum([0, *(len(each.frames) for each in utterances)])
        breaks = [np.append(0, u.breaks) + at for u, at in zip(utterances, starts, strict=False)]
        frames = np.concatenate([each.frames for each in utterances])
        return frames, Mixture(*self._parts()).align(frames, np.concatenate(breaks))

    def _checked(self, X: Any) -> list[Speech]:
        return as_utterances(X, self._parts()[0].n_features)


class NotFittedError(InputError, AttributeError):
    """It is an AttributeError too, as scikit-learn's is."""


@dataclass(eq=False)
class SegmentalGMM(_Model):
    """A mixture of states, each a straight line that emits segments of a few frames.

    Once it is fitted, it has `midpoints_`, `slopes_` and `variances_` (states, features),
    `weights_` (states,) and `durations_` (states, max_duration).

    Args:
        states: The number of states.
        max_duration: The frames in the longest segment. With 1, it is a plain GMM.
        passes: The passes of EM after k-means. The first two leave slopes and durations alone.
        paths: Whether EM follows the best path (`viterbi`) or all (`forward-backward`).
        variance_floor: The least variance, as a share of each feature's global variance.
        seed: The random seed of k-means.

    Example:
        >>> import numpy as np
        >>> rng = np.random.default_rng(0)
        >>> ramps = np.tile(np.arange(5.0), 100)[:, None]
        >>> X = ramps + rng.normal(0, 0.1, (500, 2))
        >>> ubm = SegmentalGMM(states=1, max_duration=5, passes=8).fit(X)
        >>> ubm.slopes_.round(1)
        array([[1., 1.]])
        >>> anna = ubm.adapt(X + 0.1)
        >>> anna.score(X + 0.1) > anna.score(X - 0.1)
        True
    """

    states: int = 64
    max_duration: int = 5
    passes: int = 5
    paths: Literal["viterbi", "forward-backward"] = "viterbi"
    variance_floor: float = 0.01
    seed: int = 0

    @classmethod
    def of(cls, background: Background) -> Self:
        """Wraps a run's UBM, apart from its store and its front end."""
        states, n_passes = background.states, len(background.trained.arrays["curve"])
        model = cls(states.n_states, states.max_duration, n_passes, background.search.paths)
        model.background_ = _detached(background)
        return model

    def fit(self, X: Any, y: None = None) -> Self:
        """Trains by k-means and EM, as the stages `kmeans` and `train` do.

        Args:
            X: The background's speech.
            y: Not used.
        """
        work, n_flat = ArrayWork(as_utterances(X), "utterance"), min(self.passes, FLAT_PASSES)
        schedule = [{"passes": n_flat, "update": [*GAUSSIAN]}, {"passes": self.passes - n_flat}]
        settings = {n: getattr(self, n) for n in ("max_duration", "paths", "variance_floor")}
        seed = _stage(KmeansStage, {"features": GIVEN}, states=self.states, seed=self.seed)
        train = _stage(TrainStage, {"start": seed.run(work)}, schedule=schedule, **settings)
        self.background_ = train.run(work)
        return self

    def adapt(self, X: Any, **settings: Any) -> "SpeakerModel":
        """Makes a speaker's model by MAP. This model stays as it is.

        Args:
            X: The speaker's speech.
            settings: Those of the stage `adapt`, such as `relevance` and `update`. For a segmental
                model, `paths` is by default `forward-backward`, and `scale` is 0.2.
        """
        work = ArrayWork(self._checked(X), "enrolment")
        if self._parts()[0].max_duration > 1:
            settings = SEGMENTAL_ADAPTATION | settings
        speakers = _stage(AdaptStage, {"background": self.background_}, **settings).run(work)
        return SpeakerModel(speakers, work.item[speakers], work.item[speakers.evidence])

    def score(self, X: Any, y: None = None) -> float:
        """Gives the log likelihood per frame of `X`. `y` is not used."""
        utterances, mixture = self._checked(X), Mixture(*self._parts())
        total = sum(mixture.log_likelihood(each.frames, each.breaks) for each in utterances)
        return total / sum(len(each.frames) for each in utterances)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def set_params(self, **parameters: Any) -> Self:
        for name, value in parameters.items():
            if name not in (known := self.get_params()):
                raise InputError(f"there is no parameter `{name}`. {suggestion(name, known)}")
            setattr(self, name, value)
        return self

    def __sklearn_tags__(self) -> Any:
        """Only scikit-learn calls this, so it is there to import."""
        utilities = import_module("sklearn.utils")
        return utilities.Tags("density_estimator", utilities.TargetTags(required=False))

    def _parts(self) -> tuple[States, Search]:
        if "background_" not in vars(self):
            raise NotFittedError("this SegmentalGMM is not fitted yet. Call `fit` first.")
        return self.background_.states, self.background_.search


@dataclass(frozen=True, eq=False)
class SpeakerModel(_Model):
    """One speaker's model, from `SegmentalGMM.adapt` or `Run.model`. It has `midpoints_` too."""

    _speakers: SpeakerModels = field(repr=False)
    _offsets: Arrays = field(repr=False)
    _statistics: Arrays = field(repr=False)

    @classmethod
    def of(cls, speakers: SpeakerModels, offsets: Arrays, statistics: Arrays) -> Self:
        """Wraps a run's model, apart from its store and its front end."""
        evidence = replace(speakers.evidence, background=_detached(speakers.background))
        return cls(replace(speakers, evidence=evidence), offsets, statistics)

    def score(self, X: Any, **settings: Any) -> float:
        """Scores one test. Higher means the same speaker.

        Args:
            X: The test's speech.
            settings: Those of the stage `score`, such as `method="cosine"`. By default, the score
                is the log-likelihood ratio per frame against the background model.
        """
        test, speakers = ArrayWork(self._checked(X), "test"), self._speakers
        stage = _stage(ScoreStage, {"models": speakers}, **settings)
        stage.review(scorer := stage.run(test), test)
        model = (Utterance("model", "model", ""),)
        enrolled: Memory = {
            (speakers.key, names_of(model)): self._offsets,
            (speakers.evidence.key, names_of(model)): self._statistics,
        }
        work = MemoryWork(test.data, {**test.memories, "model": enrolled})
        return float(scorer.score(work, Pairs.every([model], [test.group]))[0])

    def _parts(self) -> tuple[States, Search]:
        return self._speakers.states(self._offsets), self._speakers.background.search


def _detached(background: Background) -> Background:
    trained = in_memory(background.trained.key, background.trained.arrays)
    return replace(background, features=GIVEN, trained=trained)


def _stage(kind: type[Kind], inputs: dict[str, Computation], **settings: Any) -> Kind:
    """Checks a stage's settings, and gives it its inputs."""
    known = [name for name in kind.model_fields if name not in kind.input_kinds()]
    if unknown := [name for name in settings if name not in known]:
        raise InputError(f"there is no setting `{unknown[0]}`. {suggestion(unknown[0], known)}")
    try:
        return kind.model_validate({name: name for name in inputs} | settings).given(inputs)
    except ValidationError as error:
        first = error.errors()[0]
    name = [part for part in first["loc"] if isinstance(part, str)][-1]
    raise InputError(f"`{name}` is {first['input']!r}. {first['msg']}.")
