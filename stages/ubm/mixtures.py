"""The background whose states stand side by side: a GMM, or a segmental GMM."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from ...cluster.errors import InputError, UnusableError
from ...kernels.mixture import Mixture
from ...kernels.states import NoPathError, Search, States, Statistics
from ..items import Arrays, Item
from ..products import Background, Features, Speech, arrays_of

NO_HISTORY = {"curve": np.zeros(0), "starved": np.zeros(0, int), "floored": np.zeros(0, int)}


@dataclass(frozen=True)
class MixtureDecoder:
    mixture: Mixture
    features: Features
    n_features: int

    def statistics(self, item: Item, *, squares: bool) -> Statistics:
        utterances = map(self._checked, item.values(self.features))
        with _reporting():
            return self.mixture.total_statistics(utterances, squares=squares)

    def log_likelihood(self, speech: Speech) -> float:
        with _reporting():
            return self.mixture.log_likelihood(*self._checked(speech))

    def _checked(self, speech: Speech) -> tuple[np.ndarray, np.ndarray]:
        if (size := speech.frames.shape[1]) != self.n_features:
            raise InputError(
                f"the model is a GMM of {self.n_features} features, and the frames have {size}. "
                "Use features of the kind that it was trained on."
            )
        return speech.frames, speech.breaks


@contextmanager
def _reporting() -> Iterator[None]:
    try:
        yield
    except NoPathError:
        raise UnusableError(
            "some frames lie too far from every state to be decoded. Look for wild values in the "
            "features, or normalise them."
        ) from None


class MixtureBackground(Background, tag="mixture_background"):
    def decoder(self, states: States, search: Search) -> MixtureDecoder:
        return MixtureDecoder(Mixture(states, search), self.features, states.n_features)


def untrained(states: States) -> Arrays:
    """What a `Background` holds before its first pass."""
    return {**arrays_of(states), **NO_HISTORY, "usage": expected_usage(states)}


def expected_usage(states: States) -> np.ndarray:
    return states.weights[:, None] * states.durations
