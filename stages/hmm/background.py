"""The left-to-right UBM, which follows the graph of a text: an HMM or a segmental HMM."""

from collections import deque
from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np

from ...cluster.errors import InputError, UnusableError
from ...cluster.keys import added
from ...kernels.chain.decoder import ChainDecoder
from ...kernels.chain.graph import Graph
from ...kernels.chain.states import ChainStatistics
from ...kernels.mixture import Mixture
from ...kernels.states import NoPathError, Search, States, Statistics
from ..formats.ready_made import KALDI_SHIFT, KALDI_WINDOW
from ..frontend.frames import Cepstra, Frames
from ..items import Arrays, Collection, Item, Stored, unusable_if
from ..products import Background, Features, Speech, statistics_from
from ..ubm.mixtures import untrained
from .alignment import Clock, alignment_of
from .graphs import OutOfVocabularyError, UntrainedTextError, graph_compiler
from .lexicon import Lexicon
from .model import ChainModel

# What becomes of an utterance with no text, or with a word that is out of vocabulary. The last
# value decodes it with the states as an ergodic model. These values are in keys and saved systems.
OutOfVocabulary = Literal["refuse", "skip", "side by side"]
NO_PATH = "{}: check its text, or give units fewer states"


class ChainBackground(Background, tag="chain_background"):
    """`trained` also holds the self-loops and the units; see `ChainModel.to_arrays`."""

    reads_text = True

    lexicon: Stored
    n_gaussians: int  # in a state: known before the states are
    unsaid: OutOfVocabulary
    ergodic_share: float = added(0.0)  # of the statistics, that come from decoding without the text

    @cached_property
    def model(self) -> ChainModel:
        return ChainModel.from_arrays(self.trained.arrays, Lexicon.from_arrays(self.lexicon.arrays))

    @property
    def scored(self) -> np.ndarray:
        """Silence does not count, since it tells of the room and not of the speaker."""
        return np.repeat(self.model.inventory.spoken, self.model.chain.n_gaussians)

    @property
    def state_names(self) -> list[str]:
        return np.repeat(self.model.inventory.state_names, self.model.chain.n_gaussians).tolist()

    def decoder(self, states: States, search: Search) -> "TextDecoder":
        return TextDecoder(self, states, search)

    def constrained(self, states: States) -> States:
        """A text, not a weight, says which state comes: only shares within a state can move."""
        own, shared = (self.model.chain.by_state(each.weights) for each in (states, self.states))
        weights = own * (shared.sum(axis=1) / own.sum(axis=1))[:, None]
        return replace(states, weights=weights.ravel())

    def for_training(self) -> "ChainBackground":
        unsaid = "refuse" if self.unsaid == "refuse" else "skip"
        return replace(self, unsaid=unsaid, ergodic_share=0.0)

    def tolerates(self, error: UnusableError) -> bool:
        """Whether an utterance whose text gives this error is decoded without it."""
        if isinstance(error, UntrainedTextError):
            return self.ergodic_share > 0
        return self.unsaid != "refuse"


class TextDecoder:
    """Decodes each utterance along the graph of its text, or raises UnusableError."""

    def __init__(self, background: ChainBackground, states: States, search: Search) -> None:
        self._background, model = background, background.model
        self._decoder = ChainDecoder(replace(model.chain, states=states), search)
        self._compile = graph_compiler(model.lexicon, model.inventory)

    def statistics(self, item: Item, *, squares: bool) -> Statistics:
        """Squares cost a chain next to nothing, so they are always there."""
        total = self._decoder.chain.no_statistics()

        def add(utterance: Item) -> tuple[np.ndarray, np.ndarray]:
            nonlocal total
            total = self._add(total, speech := utterance[self._background.features])
            return speech.frames, speech.breaks

        if not (share := self._background.ergodic_share):
            deque(item.each(add), maxlen=0)
            return total
        without_text = self._as_gmm.total_statistics(item.each(add), squares=squares)
        longer = (0, 0), (0, total.segments.shape[1] - 1)
        without_text = replace(without_text, segments=np.pad(without_text.segments, longer))
        mixed = {
            name: (1 - share) * getattr(total, name) + share * getattr(without_text, name)
            for name in ("segments", "sums", "moments", "squares")
        }
        return replace(total, **mixed)

    def log_likelihood(self, speech: Speech) -> float:
        if (graph := self._graph(speech.text)) is None:
            return self._ergodic.log_likelihood(speech.frames, speech.breaks)
        with unusable_if(NoPathError, NO_PATH):
            return self._decoder.log_likelihood(speech.frames, speech.breaks, graph)

    def align(self, speech: Speech) -> Arrays:
        text = self._compile(speech.text)
        with unusable_if(NoPathError, NO_PATH):
            nodes = self._decoder.path(speech.frames, speech.breaks, text.graph)
        return alignment_of(nodes, text, self._background.model.inventory)

    def _add(self, total: ChainStatistics, speech: Speech) -> ChainStatistics:
        if graph := self._graph(speech.text):
            with unusable_if(NoPathError, NO_PATH):
                return self._decoder.add(total, speech.frames, speech.breaks, graph)
        if self._background.unsaid == "skip":
            return total
        own = self._ergodic.statistics(speech.frames, speech.breaks)
        return total + ChainStatistics(**vars(own), entries=np.zeros_like(total.entries))

    def _graph(self, text: str) -> Graph | None:
        """Gives None for a text that is out of vocabulary, unless those are refused."""
        try:
            return self._compile(text).graph
        except (OutOfVocabularyError, UntrainedTextError) as error:
            if not self._background.tolerates(error):
                raise
            return None

    @cached_property
    def _ergodic(self) -> Mixture:
        # The beam is a chain's: a mixture needs none to be quick.
        return Mixture(self._decoder.chain.states, replace(self._decoder.search, beam=np.inf))

    @cached_property
    def _as_gmm(self) -> Mixture:
        """The states as plain Gaussians, which without a text do better than as segments."""
        states = self._decoder.chain.states
        gaussians = States.gaussians(states.midpoints, states.variances, states.weights)
        return Mixture(gaussians, Search("forward-backward"))


class Alignments(Collection[Arrays], tag="alignments"):
    """Each utterance's forced alignment, as `alignment_of` gives it, unless out of vocabulary."""

    kept = True
    per_utterance = True

    background: ChainBackground

    @cached_property
    def decoder(self) -> TextDecoder:
        return self.background.decoder(self.background.states, self.background.search)

    def compute(self, item: Item) -> Arrays:
        try:
            return self.decoder.align(item[self.background.features])
        except (OutOfVocabularyError, UntrainedTextError) as error:
            if isinstance(error, UntrainedTextError) and not self.background.tolerates(error):
                raise
            return {}


def stored_form(model: ChainModel) -> Arrays:
    """Gives the arrays that a `ChainBackground` holds before a pass of EM over these states."""
    return {**untrained(model.states), **model.to_arrays()}


def chain_statistics_from(arrays: Arrays) -> ChainStatistics:
    return ChainStatistics(**vars(statistics_from(arrays)), entries=arrays["entries"])


def clock_of(features: Features) -> Clock:
    """When the frames are. Ready-made features are taken to be 25 ms every 10 ms."""
    if not isinstance(features, Frames) or not isinstance(features.cepstra, Cepstra):
        return Clock(KALDI_SHIFT, KALDI_WINDOW)
    if features.shaping.speech != "none" and not features.shaping.keep_silence:
        raise InputError(
            "a chain models silence itself, and needs every frame. "
            "Set `keep_silence: true` in its features."
        )
    return Clock(*features.timing)
