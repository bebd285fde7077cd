"""The kinds of thing that stages hand each other."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields
from functools import cache, cached_property, lru_cache, partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..cluster.errors import InputError, UnusableError
from ..cluster.keys import is_ours
from ..kernels.states import Search, States, Statistics
from .data.utterances import Pairs
from .items import Arrays, Collection, Computation, Item, PairScorer, ScoreRequest, Stored
from .work import Work

# The names of stored arrays' axes, for xarray.
DIMENSIONS = {
    "cepstra": ("frame", "cepstrum"),
    "frames": ("frame", "feature"),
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
    """One utterance's T frames of D features.

    Attributes:
        frames: The features, (T, D) float32. T is never 0.
        breaks: The indices of the frames at which stretches of speech start. No segment spans one.
        text: The transcript, or "" if there is none.
    """

    frames: np.ndarray  # (T, D) float32, never empty
    breaks: np.ndarray  # the frames at which stretches of speech start
    text: str


class Features(Collection[Speech]):
    """Each utterance's frames. A subclass's `compute` returns a `Speech`.

    Example:
        >>> class Ones(Features):
        ...     def compute(self, item):
        ...         frames = np.ones((round(100 * item.utterance.seconds), 13), np.float32)
        ...         return Speech(frames, np.array([0]), item.utterance.text)
        >>> [speech.frames.shape for speech in work.values(Ones(), work.data.trials.tests)]
        [(300, 13)]
    """

    per_utterance = True

    def pooled(self, item: Item) -> np.ndarray:
        """Joins the frames of all of an item's usable utterances into one array (T, D)."""
        return np.concatenate([speech.frames for speech in item.values(self)])

    def times(self, item: Item) -> np.ndarray | None:
        """Gives each frame's middle (T,), in seconds from the start of the utterance.

        A front end that reads audio defines it, so that its frames can be drawn and labelled. One
        that changes other features frame by frame has their times without it.
        """
        return None

    @property
    def is_stored(self) -> bool:
        """Nothing is known of a plugin's cost, and training reads every frame in every pass."""
        return not is_ours(self) if self.kept is None else self.kept

    @cached_property
    def keys_hold_text(self) -> bool:
        return True  # since a stored `Speech` does

    def to_arrays(self, result: Any) -> Arrays:
        if not isinstance(result, Speech) or np.ndim(result.frames) != 2:
            raise InputError(
                f"{type(self).__name__}.compute must return Speech(frames, breaks, text), whose "
                "frames have the shape (frames, features)."
            )
        if not len(result.frames):
            raise UnusableError(f"{type(self).__name__} gives it no frames")
        if not np.isfinite(result.frames).all():
            raise UnusableError(f"{type(self).__name__} gives it features that are NaN or infinite")
        breaks = np.asarray([0] if result.breaks is None else result.breaks, np.int64)
        return {
            "frames": np.asarray(result.frames),
            "breaks": breaks,
            "text": np.array(result.text),
        }

    def from_arrays(self, arrays: Arrays) -> Speech:
        # A copy, since a reader may change what it takes for a fresh result.
        return Speech(arrays["frames"].copy(), arrays["breaks"], str(arrays["text"]))


class Vectors(Collection[Arrays]):
    """A vector for each model or test. A subclass's `compute` returns {"vector": (V,) float32}.

    Example:
        >>> class Counts(Vectors):
        ...     def compute(self, item):
        ...         return {"vector": np.array([len(item.group), 1], np.float32)}
        >>> [each["vector"].tolist() for each in work.values(Counts(), work.data.trials.models)]
        [[2.0, 1.0], [1.0, 1.0]]
    """


class Decoder(Protocol):
    """Decodes speech with one set of states. `Background.decoder` makes it."""

    def statistics(self, item: Item, *, squares: bool) -> Statistics:
        """Sums the Baum-Welch statistics of the item's usable utterances."""
        ...

    def log_likelihood(self, speech: Speech) -> float: ...


class Background(Computation):
    """A universal background model (UBM): S states that model everyone's speech.

    Attributes:
        features: The frames that it models.
        trained: The fields of `States`; "usage" (S, τ), which is the occupancy; and "curve"
            (passes,), which is the log likelihood per frame at each pass of EM.
        search: How paths through the states are scored and pruned.
    """

    features: Features
    trained: Stored
    search: Search

    @cached_property
    def states(self) -> States:
        return states_from(self.trained.arrays)

    @property
    def usage(self) -> np.ndarray:
        """The occupancy (S, τ), which counts the background's segments by state and duration."""
        return self.trained.arrays["usage"]

    @property
    def scored(self) -> np.ndarray | None:
        """A mask (S,) of the states that count in a score, or None if all do."""
        return None

    @property
    def state_names(self) -> list[str]:
        return [*map(str, range(self.states.n_states))]

    def constrained(self, states: States) -> States:
        """Ties those of a speaker's parameters that the model's shape ties together."""
        return states

    def decoder(self, states: States, search: Search) -> Decoder:
        """Builds a decoder for the UBM's states, or for a speaker's adapted version of them."""
        raise NotImplementedError

    @cached_property
    def own_decoder(self) -> Callable[[Search], Decoder]:
        """Gives the decoder of the UBM's own states, which is built once for each search."""
        return cache(partial(self.decoder, self.states))


class Scorer(Computation):
    """A system, which scores any models on any tests: the trials', or a cohort's.

    Subclass it to make scores from other scores, and `TiledScorer` to make them from speech.

    Example:
        >>> class Zero(Scorer):
        ...     def score(self, work, pairs):
        ...         return np.zeros(len(pairs))
        >>> class Shifted(Scorer):
        ...     raw: Scorer
        ...     offset: float
        ...     def score(self, work, pairs):
        ...         return self.raw.score(work, pairs) + self.offset
        >>> Shifted(Zero(), 0.5).score(work, work.data.trials).tolist()
        [0.5, 0.5]
    """

    def score(self, work: Work, pairs: Pairs) -> np.ndarray:
        """Scores P pairs. A higher score means the same speaker.

        Args:
            work: The `Work` to hand on to other scorers.
            pairs: What to score: `pairs.models[pairs.rows[i]]` on `pairs.tests[pairs.columns[i]]`.

        Returns:
            The scores, (P,) float64, with NaN where a side is unusable.
        """
        raise NotImplementedError

    def requests(self, work: Work, pairs: Pairs) -> Iterator[ScoreRequest]:
        """Lists what `score` will ask of `work.scores`, if that is known. It only saves time."""
        return iter(())

    @property
    def calibrated(self) -> bool:
        """Whether its scores are natural-log likelihood ratios that can be taken at their word."""
        return False


class TiledScorer(PairScorer, Scorer):
    """A system that compares models with tests itself. Workers score tiles of its pairs.

    Its first fields are the collections `models` and `tests`. A subclass defines `compare_pair`,
    or `compare` for a whole tile at once.

    Example:
        >>> class AlikeInLength(TiledScorer):
        ...     def compare_pair(self, model, test):
        ...         return 1 - abs(model["seconds"] - test["seconds"])
        >>> AlikeInLength(Seconds(), Seconds()).score(work, work.data.trials).tolist()
        [1.0, 0.0]
    """

    def score(self, work: Work, pairs: Pairs) -> np.ndarray:
        return work.scores(self, pairs)

    def requests(self, work: Work, pairs: Pairs) -> Iterator[ScoreRequest]:
        yield self, pairs


def arrays_of(values: States | Statistics) -> dict[str, np.ndarray]:
    return {field.name: np.asarray(getattr(values, field.name)) for field in fields(values)}


def states_from(arrays: Mapping[str, np.ndarray]) -> States:
    return States(**{field.name: arrays[field.name] for field in fields(States)})


def statistics_from(arrays: Mapping[str, np.ndarray]) -> Statistics:
    """Moments and squares that were not worth storing are zeros."""
    sums = arrays["sums"]
    zeros = _zeros(sums.shape, sums.dtype)
    moments, squares = arrays.get("moments", zeros), arrays.get("squares", zeros)
    return Statistics(arrays["segments"], sums, moments, squares, float(arrays["log_likelihood"]))


@lru_cache(16)
def _zeros(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    return np.broadcast_to(np.zeros((), dtype), shape)
