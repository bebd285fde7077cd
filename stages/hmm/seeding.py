"""The flat start: an HMM's first states, from even shares of each utterance or labelled unit."""

import json
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain

import numpy as np

from ...kernels.chain.states import Chain, ChainStatistics, add_evenly, reestimate
from ...kernels.estimation import SMALLEST_VARIANCE, Floors, global_variance
from ..frontend.frames import Frames
from ..items import Arrays, Item, Stored, Sum, joined
from ..products import Features, arrays_of
from .alignment import Clock
from .graphs import Inventory, OutOfVocabularyError, Unit, compile_graph
from .labels import Interval
from .lexicon import SILENCE, Lexicon

FIRST_FLOOR = 0.05  # of the global variance
FEWEST_FRAMES = 3

Stretch = tuple[np.ndarray, np.ndarray]  # frames, and the states that share them evenly


class EvenShares(Sum, tag="even_shares"):
    """The statistics of dealing an utterance's speech evenly to the states of its words.

    Each pause is dealt to silence. Otherwise the words' outer states would learn the pauses.
    """

    reads_text = True

    features: Features
    lexicon: Stored
    inventory: Inventory

    def compute(self, items: Sequence[Item]) -> Arrays:
        total = None
        for frames, states in chain.from_iterable(joined(items).each(self.stretches)):
            if total is None:
                ones = np.ones(frames.shape[1])
                total = Chain.flat(sum(self.inventory.sizes), ones, ones).no_statistics()
            add_evenly(total, frames, states)
        return arrays_of(total) if total and total.segments.any() else {}

    def stretches(self, item: Item) -> list[Stretch]:
        frames, _, text = item[self.features]
        try:
            compiled = compile_graph(text, self._lexicon, self.inventory)
        except OutOfVocabularyError:
            return []
        spoken = compiled.graph.states[compiled.plain]
        silence = self.inventory.states_of(Unit("", SILENCE, ""))
        if len(speech := _inside(self._speech_frames(item))) < len(spoken):
            return [(frames, np.concatenate([silence, spoken, silence]))]
        quiet = np.setdiff1d(np.arange(len(frames)), speech)
        pauses = np.split(quiet, np.flatnonzero(np.diff(quiet) > 1) + 1)
        return [(frames[speech], spoken), *((frames[pause], silence) for pause in pauses)]

    def _speech_frames(self, item: Item) -> np.ndarray:
        """None are known, unless the frames are our own and hold the pauses too."""
        if isinstance(self.features, Frames) and self.features.shaping.keep_silence:
            return self.features.speech_frames(item, "both")
        return np.arange(0)

    @cached_property
    def _lexicon(self) -> Lexicon:
        return Lexicon.from_arrays(self.lexicon.arrays)


class LabelledShares(EvenShares, tag="labelled_shares"):
    """The same within each time label. The labels come in place of the text: see `as_text`."""

    clock: Clock

    @staticmethod
    def as_text(labels: Iterable[Interval]) -> str:
        return json.dumps([*labels])

    def stretches(self, item: Item) -> list[Stretch]:
        frames, _, labels = item[self.features]
        frame_after, states_of = self.clock.frame_after, self.inventory.states_of
        return [
            (frames[frame_after(start) : frame_after(end)], states_of(Unit("", name, "")))
            for start, end, name in json.loads(labels)
        ]


def _inside(speech: np.ndarray) -> np.ndarray:
    """Without the first and last frame of each stretch, whose windows are mostly of the pause."""
    return speech[1:-1][speech[2:] - speech[:-2] == 2]


def first_chain(statistics: ChainStatistics) -> Chain:
    """A state that got no frames is the one Gaussian of all the frames."""
    mean = statistics.sums.sum(axis=0) / statistics.frames.sum()
    variance = np.maximum(global_variance(statistics), SMALLEST_VARIANCE)
    flat = Chain.flat(len(statistics.entries), mean, variance)
    floors = Floors(np.maximum(FIRST_FLOOR * variance, SMALLEST_VARIANCE), frames=FEWEST_FRAMES)
    return reestimate(flat, statistics, ("midpoints", "variances", "weights", "durations"), floors)
