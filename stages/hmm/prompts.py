"""Checking that an utterance says its text, and not other words of the same vocabulary.

The alignment to the text fixes where each word should be. Every rival word is then tried in that
place, and in each pause, where it would be a word too many.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from ...cluster.errors import UnusableError
from ...kernels.chain.decoder import ChainDecoder
from ...kernels.chain.graph import Graph
from ...kernels.states import NoPathError, Search, States
from ..items import Item
from ..products import Scorer, Speech
from ..ubm.adaptation import SpeakerModels
from .background import ChainBackground
from .graphs import OutOfVocabularyError, Unit, graph_compiler
from .lexicon import SILENCE

MOST_RIVALS = 60
SHORTEST_WORD = 25  # frames. A shorter pause hides none
# In log likelihood, by which a rival must win.
WRONG_WORD, EXTRA_WORD = 65.0, 150.0


class Misreading(NamedTuple):
    expected: str  # "" in a pause
    heard: str
    margin: float  # in log likelihood


def misreading(scorer: Scorer, test: Item, model: Item, texts: Iterable[str]) -> Misreading | None:
    """Checks each of the test's utterances, under the model's own states if it has any."""
    parts = scorer.all_parts
    if not (background := next((p for p in parts if isinstance(p, ChainBackground)), None)):
        return None
    states = background.states
    for part in parts:
        if isinstance(part, SpeakerModels) and part.background.key == background.key:
            states = part.states(model[part])
    checker = PromptChecker(background, states, texts)
    return next(filter(None, map(checker.misreading, test.values(background.features))), None)


class PromptChecker:
    def __init__(self, background: ChainBackground, states: States, texts: Iterable[str]) -> None:
        """Rivals are the words of `texts`, and then the background's own."""
        self._model = model = background.model
        self._decoder = ChainDecoder(replace(model.chain, states=states), Search(beam=500.0))
        self._compile = graph_compiler(model.lexicon, model.inventory)
        words = [word for text in texts for word in model.lexicon.words(text)]
        self._rivals: dict[str, Graph] = {}
        for word in islice(dict.fromkeys([*words, *self._vocabulary()]), MOST_RIVALS):
            with suppress(UnusableError):
                self._rivals[word] = self._compile(word).graph

    def misreading(self, speech: Speech) -> Misreading | None:
        """The place at which the speech departs most clearly from its text, if it does."""
        found = [
            each
            for each in self.closest_rivals(speech)
            if each.margin > (WRONG_WORD if each.expected else EXTRA_WORD)
        ]
        return max(found, key=lambda each: each.margin, default=None)

    def closest_rivals(self, speech: Speech) -> Iterator[Misreading]:
        """For each word and each long pause, the rival that fits there best."""
        try:
            text = self._compile(speech.text)
        except OutOfVocabularyError:
            return  # a system that accepts such a text does not align by it
        path = self._decoder.path(speech.frames, speech.breaks, text.graph)
        word_at = text.word_of_node[path]
        own = [np.flatnonzero(word_at == number) for number in range(len(text.words))]
        starts, ends = [*(at[0] for at in own), len(path)], [0, *(at[-1] + 1 for at in own)]
        for number, word in enumerate(text.words):
            with suppress(UnusableError):  # the background has no model of it
                frames = speech.frames[ends[number] : starts[number + 1]]
                yield self._best_rival(frames, word, self._compile(word).graph)
        pause = Graph.row(self._model.inventory.states_of(Unit("", SILENCE, "")))
        for start, end in zip(ends, starts, strict=True):
            if end - start >= SHORTEST_WORD:
                yield self._best_rival(speech.frames[start:end], "", pause)

    def _best_rival(self, frames: np.ndarray, word: str, graph: Graph) -> Misreading:
        ways = self._model.lexicon.pronunciations
        rivals = {
            rival: self._fit(frames, own)
            for rival, own in self._rivals.items()
            if not word or set(ways(rival)).isdisjoint(ways(word))
        }
        best, own_fit = max(rivals, key=rivals.__getitem__, default=""), self._fit(frames, graph)
        margin = rivals.get(best, -math.inf) - own_fit if math.isfinite(own_fit) else -math.inf
        return Misreading(word, best, margin)

    def _fit(self, frames: np.ndarray, graph: Graph) -> float:
        with suppress(NoPathError):
            return self._decoder.log_likelihood(frames, np.zeros(1, int), graph)
        return -math.inf

    def _vocabulary(self) -> list[str]:
        """The whole words that have models, or the words of a lexicon as small as a prompt's."""
        lexicon, inventory = self._model.lexicon, self._model.inventory
        if not lexicon.entries:
            return [unit.phone for unit in inventory.units if not unit.phone.startswith("<")]
        lines = lexicon.entries.split("\n", MOST_RIVALS)
        return [line.partition("\t")[0] for line in lines] if len(lines) <= MOST_RIVALS else []
