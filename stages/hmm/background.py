"""The background whose states stand in a row, spelt from a text: an HMM, or a segmental HMM."""

from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from ...cluster.errors import InputError
from ...kernels.chain.states import ChainStatistics
from ...kernels.mixture import Mixture
from ...kernels.states import Search, States, Statistics
from ..frontend.frames import READY_MADE_TIMING, Cepstra, Frames
from ..items import Arrays, Collection, Item, Stored
from ..products import Background, Features, Speech, statistics_from
from ..ubm.mixtures import untrained
from .alignment import Clock
from .lexicon import Lexicon
from .model import ChainModel, TextDecoder
from .spelling import OutOfVocabularyError

# What becomes of an utterance whose text cannot be spelt.
OutOfVocabulary = Literal["refuse", "skip", "side by side"]


class ChainBackground(Background, tag="chain_background"):
    """`trained` also holds the self-loops and the units; see `ChainModel.to_arrays`."""

    reads_text: ClassVar[bool] = True

    lexicon: Stored
    n_gaussians: int  # in a state: known before the states are
    unsaid: OutOfVocabulary

    @cached_property
    def model(self) -> ChainModel:
        return ChainModel.from_arrays(self.trained.arrays, Lexicon.from_arrays(self.lexicon.arrays))

    @property
    def scored(self) -> np.ndarray:
        return self.model.scored

    @property
    def state_names(self) -> list[str]:
        return self.model.names

    def decoder(self, states: States, search: Search) -> "SpeechDecoder":
        return SpeechDecoder(self.model.decoder(search, states), self.features, self.unsaid)

    def constrained(self, states: States) -> States:
        """A text, not a weight, says which state comes: only shares within a state can move."""
        own, shared = (self.model.chain.by_state(each.weights) for each in (states, self.states))
        weights = own * (shared.sum(axis=1) / own.sum(axis=1))[:, None]
        return replace(states, weights=weights.ravel())

    def for_training(self) -> "ChainBackground":
        return replace(self, unsaid="refuse" if self.unsaid == "refuse" else "skip")


class SpeechDecoder:
    def __init__(self, decoder: TextDecoder, features: Features, unsaid: OutOfVocabulary) -> None:
        self._decoder, self._features, self._unsaid = decoder, features, unsaid

    def statistics(self, item: Item, *, squares: bool) -> Statistics:
        """Squares cost a chain next to nothing, so they are always there."""
        total = self._decoder.model.chain.no_statistics()

        def add(utterance: Item) -> None:
            nonlocal total
            total = self._add(total, utterance[self._features])

        list(item.each(add))
        return total

    def log_likelihood(self, speech: Speech) -> float:
        with self._unless_unsaid():
            return self._decoder.log_likelihood(*speech)
        return self._mixture.log_likelihood(speech.frames, speech.breaks)

    def _add(self, total: ChainStatistics, speech: Speech) -> ChainStatistics:
        with self._unless_unsaid():
            return self._decoder.add(total, *speech)
        if self._unsaid == "skip":
            return total
        own = self._mixture.statistics(speech.frames, speech.breaks)
        return total + ChainStatistics(**vars(own), entries=np.zeros_like(total.entries))

    def _unless_unsaid(self) -> AbstractContextManager[None, bool | None]:
        return nullcontext() if self._unsaid == "refuse" else suppress(OutOfVocabularyError)

    @cached_property
    def _mixture(self) -> Mixture:
        # The beam is a chain's: a mixture needs none to be quick.
        return Mixture(self._decoder.model.states, replace(self._decoder.search, beam=np.inf))


class Alignments(Collection[Arrays], tag="alignments"):
    """Each utterance's best path, as `Alignment.to_arrays`, if its text can be spelt."""

    kept: ClassVar[bool] = True
    per_utterance: ClassVar[bool] = True

    background: ChainBackground

    @cached_property
    def decoder(self) -> TextDecoder:
        return self.background.model.decoder(self.background.search)

    def compute(self, item: Item) -> Arrays:
        with suppress(OutOfVocabularyError):
            return self.decoder.align(*item[self.background.features]).to_arrays()
        return {}


def stored_form(model: ChainModel) -> Arrays:
    """What a `ChainBackground` holds before a pass over these states."""
    return {**untrained(model.states), **model.to_arrays()}


def chain_statistics_from(arrays: Arrays) -> ChainStatistics:
    return ChainStatistics(**vars(statistics_from(arrays)), entries=arrays["entries"])


def clock_of(features: Features) -> Clock:
    """When the frames are. Ready-made features are taken to be 25 ms every 10 ms."""
    if not isinstance(features, Frames) or not isinstance(features.cepstra, Cepstra):
        return Clock(*READY_MADE_TIMING)
    if features.shaping.speech != "none" and not features.shaping.keep_silence:
        raise InputError(
            "a chain models silence itself, and needs every frame. "
            "Set `keep_silence: true` in its features."
        )
    return Clock(*features.timing)
