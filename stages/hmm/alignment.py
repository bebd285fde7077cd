"""Where the words, phones and states of a text lie in an utterance."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ...kernels.vad.masks import edge_times
from .graphs import Inventory, TextGraph
from .labels import Interval

TIERS = ("words", "phones", "states")


class Clock(NamedTuple):
    """When frames are, in seconds."""

    shift: float
    window: float

    def before(self, frame: int) -> float:
        return edge_times(frame, self.shift, self.window)

    def frame_after(self, seconds: float) -> int:
        return max(round((seconds - self.before(0)) / self.shift), 0)


def alignment_of(nodes: np.ndarray, text: TextGraph, inventory: Inventory) -> dict[str, np.ndarray]:
    """Makes the three tiers of a forced alignment from the node (T,) that emitted each frame.

    Each tier covers every frame. Its array "words", for instance, has the names, and "words_end"
    has the frames before which they end. Silence is a word without a name.
    """
    owners = text.word_of_node[nodes], text.phone_of_node[nodes], nodes
    names = (*text.words, ""), text.phones, [inventory.state_names[s] for s in text.graph.states]
    arrays = {}
    for tier, owner, name in zip(TIERS, owners, names, strict=True):
        ends = np.append(np.flatnonzero(np.diff(owner)) + 1, len(nodes))
        arrays[tier] = np.array([name[number] for number in owner[ends - 1]])
        arrays[f"{tier}_end"] = ends.astype(np.int32)
    return arrays


def tiers_in_seconds(
    alignment: Mapping[str, np.ndarray], clock: Clock, start: float, end: float
) -> dict[str, list[Interval]]:
    """Times the tiers of an utterance that lasts from `start` to `end` in its recording."""
    tiers = {}
    for tier in TIERS:
        inner = [start + clock.before(frame) for frame in alignment[f"{tier}_end"][:-1].tolist()]
        tiers[tier] = [*map(Interval, [start, *inner], [*inner, end], alignment[tier].tolist())]
    return tiers
