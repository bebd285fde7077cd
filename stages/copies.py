"""Other recordings of the same speech. They are made while audio is read, and never stored."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..cluster.keys import key_of
from ..kernels.channels import Augmentation, draw_channel
from .items import Computation
from .utterances import Group, Utterance

PIECE_SECONDS = 30  # of audio in memory at once


@dataclass(frozen=True)
class Rerecording:
    """An utterance's effect: one random channel, from its start to its end."""

    augmentation: Augmentation
    seed: int

    def __call__(self, chunks: Iterator[np.ndarray], rate: int) -> Iterator[np.ndarray]:
        rng = np.random.default_rng(self.seed)
        channel = draw_channel(rate, rng, self.augmentation)
        return (channel.record(piece, rng) for piece in _pieces(chunks, PIECE_SECONDS * rate))


class Copies(Computation):
    augmentation: Augmentation
    count: int
    seconds: float | None
    seed: int

    def of(self, group: Group) -> Group:
        """`count` copies of each utterance. A smaller count gives some of the same ones."""
        return tuple(self.copy(each, number) for each in group for number in range(self.count))

    def copy(self, utterance: Utterance, number: int) -> Utterance:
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
