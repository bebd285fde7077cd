"""Other recordings of the same speech. They are made while audio is read, and never stored."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import ClassVar

import numpy as np

from ...cluster.keys import key_of
from ...cluster.packs import Arrays
from ...kernels.channels import Augmentation, draw_channel
from ..data.utterances import Group, Utterance
from ..items import Collection, Computation, Item
from ..products import Features

PIECE_SECONDS = 30  # of audio that pass through a channel at once
LONGEST_HELD = 600  # seconds of a copy that stay in memory from one front end to the next


@dataclass(frozen=True)
class Rerecording:
    """An utterance's effect: one random channel, from its start to its end."""

    augmentation: Augmentation
    seed: int

    def __call__(self, chunks: Iterator[np.ndarray], rate: int) -> Iterator[np.ndarray]:
        rng = np.random.default_rng(self.seed)
        channel = draw_channel(rate, rng, self.augmentation)
        return (channel.record(piece, rng) for piece in _pieces(chunks, PIECE_SECONDS * rate))


class AnalysedTogether(Collection[Arrays]):
    """Asking for these stores several front ends' cepstra, and makes the audio only once."""

    kept: ClassVar[bool] = True
    per_utterance: ClassVar[bool] = True

    front_ends: tuple[Features, ...]

    def compute(self, item: Item) -> Arrays:
        utterance = item.utterance
        if utterance.seconds <= LONGEST_HELD:
            held = cache(lambda rate: [*item.utterance.chunks(rate)])
            utterance = utterance._replace(effect=lambda chunks, rate: iter(held(rate)))
        found = [Item(item.desk, (utterance,)).get(features) for features in self.front_ends]
        return {"frames": np.array([len(speech.frames) if speech else 0 for speech in found])}


class Copies(Computation):
    augmentation: Augmentation
    count: int
    seconds: float | None
    seed: int
    front_ends: tuple[Features, ...] = ()

    @cached_property
    def key(self) -> str:
        """The front ends change how soon results come, and not what they are."""
        return f"copies-{key_of(self.version, {**self.parts, 'front_ends': ()})}"

    def of(self, group: Group) -> Group:
        """A first copy of each utterance, then a second, and so on."""
        return tuple(self._copy(each, number) for number in range(self.count) for each in group)

    def _copy(self, utterance: Utterance, number: int) -> Utterance:
        seed = int(key_of(self.seed, number, utterance.fingerprint), 16)
        if self.seconds and utterance.seconds > self.seconds:
            start = np.random.default_rng([seed, 1]).uniform(0, utterance.seconds - self.seconds)
            utterance = part_of(utterance, start, self.seconds)
        return utterance.altered(Rerecording(self.augmentation, seed))


def part_of(utterance: Utterance, offset: float, seconds: float) -> Utterance:
    """A span within the utterance's own. What is said in it is not known."""
    start = round((utterance.start or 0.0) + offset, 3)
    fingerprint = key_of(utterance.fingerprint, start, seconds)
    span = {"start": start, "end": start + seconds, "seconds": seconds}
    return utterance._replace(fingerprint=fingerprint, text="", **span)


def _pieces(chunks: Iterator[np.ndarray], size: int) -> Iterator[np.ndarray]:
    """The samples in pieces of `size`, however they came. The last is up to twice as long."""
    waiting = np.empty(0, np.float32)
    for chunk in chunks:
        waiting = np.concatenate([waiting, chunk])
        while len(waiting) >= 2 * size:
            yield waiting[:size]
            waiting = waiting[size:]
    if len(waiting):
        yield waiting
