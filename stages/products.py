"""The kinds of thing that stages hand each other."""

from collections.abc import Mapping
from dataclasses import fields
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from ..kernels.states import Search, States, Statistics
from .data.utterances import Pairs
from .items import Arrays, Collection, Computation, Item, PairScorer, Stored
from .work import Work

# The names of stored arrays' axes, for xarray.
DIMENSIONS = {
    "cepstra": ("frame", "cepstrum"),
    "energy": ("frame",),
    "scores": ("trial",),
    "vector": ("component",),
    "weights": ("state",),
    "centres": ("codeword", "feature"),
    "counts": ("codeword",),
    **dict.fromkeys(["durations", "segments", "usage"], ("state", "duration")),
    **dict.fromkeys(["midpoints", "slopes", "variances"], ("state", "feature")),
    **dict.fromkeys(["sums", "moments", "squares"], ("state", "feature")),
    **dict.fromkeys(["curve", "starved", "floored"], ("pass",)),
}


class Speech(NamedTuple):
    frames: np.ndarray  # (T, D) float32, never empty
    breaks: np.ndarray  # the frames at which stretches of speech start
    text: str


class Features(Collection[Speech]):
    """Each utterance's frames."""

    per_utterance = True

    def pooled(self, item: Item) -> np.ndarray:
        """(T, D): the frames of all of a group's usable utterances."""
        return np.concatenate([speech.frames for speech in item.values(self)])


class Vectors(Collection[Arrays]):
    """One float32 array, "vector", for each model or test."""


class Decoder(Protocol):
    def statistics(self, item: Item, *, squares: bool) -> Statistics:
        """Summed over the item's usable utterances."""
        ...

    def log_likelihood(self, speech: Speech) -> float: ...


class Background(Computation):
    """States that model everyone's speech, and the way in which paths run through them.

    `trained` holds the fields of `States`, "usage" (S, τ), which counts the background's segments,
    and for each pass its log-likelihood a frame ("curve").
    """

    features: Features
    trained: Stored
    search: Search

    @cached_property
    def states(self) -> States:
        return states_from(self.trained.arrays)

    @property
    def usage(self) -> np.ndarray:
        return self.trained.arrays["usage"]

    @property
    def scored(self) -> np.ndarray | None:
        """(S,): the states that count in a score, if not all do."""
        return None

    @property
    def state_names(self) -> list[str]:
        return [*map(str, range(self.states.n_states))]

    def constrained(self, states: States) -> States:
        """A speaker's states, with any parameters that the model's shape ties together tied."""
        return states

    def decoder(self, states: States, search: Search) -> Decoder:
        """For the background's states, or a speaker's version of them."""
        raise NotImplementedError


class Scorer(Computation):
    """A system: it scores any models on any tests, the trials' or a cohort's."""

    def score(self, work: Work, pairs: Pairs) -> np.ndarray:
        """A float64 for each pair, or NaN if a side is unusable."""
        raise NotImplementedError

    @property
    def calibrated(self) -> bool:
        """Whether its scores are natural-log likelihood ratios that can be taken at their word."""
        return False


class TiledScorer(PairScorer, Scorer):
    """A system that compares models with tests itself, in tasks."""

    def score(self, work: Work, pairs: Pairs) -> np.ndarray:
        return work.scores(self, pairs)


def arrays_of(values: States | Statistics) -> dict[str, np.ndarray]:
    return {field.name: np.asarray(getattr(values, field.name)) for field in fields(values)}


def states_from(arrays: Mapping[str, np.ndarray]) -> States:
    return States(**{field.name: arrays[field.name] for field in fields(States)})


def statistics_from(arrays: Mapping[str, np.ndarray]) -> Statistics:
    """Moments and squares that were not worth storing are zeros."""
    sums = arrays["sums"]
    zeros = np.broadcast_to(np.zeros((), sums.dtype), sums.shape)
    moments, squares = arrays.get("moments", zeros), arrays.get("squares", zeros)
    return Statistics(arrays["segments"], sums, moments, squares, float(arrays["log_likelihood"]))
