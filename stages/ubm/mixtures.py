"""The ergodic UBM, in which any state may follow any other: a GMM or a segmental GMM."""

from dataclasses import dataclass

import numpy as np

from ...cluster.errors import InputError
from ...kernels.mixture import Mixture
from ...kernels.states import NoPathError, Search, States, Statistics
from ..items import Arrays, Item, unusable_if
from ..products import Background, Features, Speech, arrays_of

NO_HISTORY = {"curve": np.zeros(0), "starved": np.zeros(0, int), "floored": np.zeros(0, int)}
NO_PATH = (
    "some frames lie too far from every state to be decoded. Look for wild values in the "
    "features, or normalise them."
)


@dataclass(frozen=True)
class MixtureDecoder:
    mixture: Mixture
    features: Features

    def statistics(self, item: Item, *, squares: bool) -> Statistics:
        utterances = map(self._checked, item.values(self.features))
        with unusable_if(NoPathError, NO_PATH):
            return self.mixture.total_statistics(utterances, squares=squares)

    def log_likelihood(self, speech: Speech) -> float:
        with unusable_if(NoPathError, NO_PATH):
            return self.mixture.log_likelihood(*self._checked(speech))

    def _checked(self, speech: Speech) -> tuple[np.ndarray, np.ndarray]:
        size, wanted = speech.frames.shape[1], self.mixture.states.n_features
        if size != wanted:
            raise InputError(
                f"the model is a GMM of {wanted} features, and the frames have {size}. "
                "Use features of the kind that it was trained on."
            )
        return speech.frames, speech.breaks


class MixtureBackground(Background, tag="mixture_background"):
    def decoder(self, states: States, search: Search) -> MixtureDecoder:
        return MixtureDecoder(Mixture(states, search), self.features)


def untrained(states: States) -> Arrays:
    """Gives the arrays that a `Background` holds before its first pass of EM."""
    return {**arrays_of(states), **NO_HISTORY, "usage": expected_occupancy(states)}


def expected_occupancy(states: States) -> np.ndarray:
    return states.weights[:, None] * states.durations
