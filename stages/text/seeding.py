"""A chain's first models: from even shares of each utterance or labelled unit, or from a file."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import ClassVar

import numpy as np

from ...cluster.packs import Arrays
from ...kernels.chain.states import Chain, ChainStatistics, add_evenly, reestimate
from ...kernels.estimation import SMALLEST_VARIANCE, Floors, global_variance
from ..items import Item, Stored, Sum, joined
from ..products import Features, Speech, arrays_of
from .alignment import Clock
from .labels import Interval
from .lexicon import Lexicon
from .spelling import Inventory, Unit, UnsaidError, spell

FIRST_FLOOR = 0.05  # of the global variance
FEWEST_FRAMES = 3


class EvenShares(Sum):
    """The statistics of dealing each utterance's frames evenly to the states of its text."""

    reads_text: ClassVar[bool] = True

    features: Features
    lexicon: Stored
    inventory: Inventory

    def compute(self, items: Sequence[Item]) -> Arrays:
        total = None
        for speech in joined(items).values(self.features):
            if total is None:
                ones = np.ones(speech.frames.shape[1])
                total = Chain.flat(sum(self.inventory.sizes), ones, ones).no_statistics()
            for frames, states in self.stretches(speech):
                add_evenly(total, frames, states)
        return arrays_of(total) if total and total.segments.any() else {}

    def stretches(self, speech: Speech) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        with suppress(UnsaidError):
            spelling = spell(speech.text, self._lexicon, self.inventory)
            yield speech.frames, spelling.graph.states[spelling.plain]

    @cached_property
    def _lexicon(self) -> Lexicon:
        return Lexicon.from_arrays(self.lexicon.arrays)


class LabelledShares(EvenShares):
    """The same within each time label. The labels come in place of the text: see `as_text`."""

    clock: Clock

    @staticmethod
    def as_text(labels: Iterable[Interval]) -> str:
        return json.dumps([*labels])

    def stretches(self, speech: Speech) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for start, end, name in json.loads(speech.text):
            first, last = self.clock.frame_after(start), self.clock.frame_after(end)
            yield speech.frames[first:last], self.inventory.states_of(Unit("", name, ""))


def first_chain(statistics: ChainStatistics) -> Chain:
    """A state that got no frames is the one Gaussian of all the frames."""
    mean = statistics.sums.sum(axis=0) / statistics.frames.sum()
    variance = np.maximum(global_variance(statistics), SMALLEST_VARIANCE)
    flat = Chain.flat(len(statistics.entries), mean, variance)
    floors = Floors(np.maximum(FIRST_FLOOR * variance, SMALLEST_VARIANCE), frames=FEWEST_FRAMES)
    return reestimate(flat, statistics, ("midpoints", "variances", "weights", "durations"), floors)
