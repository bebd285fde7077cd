"""Data augmentation: simulated copies of speech, which are made as audio is read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from ...cluster.keys import key_of
from ...kernels.channels import Augmentation, draw_channel
from ..data.utterances import Group, Utterance
from ..items import Computation
from ..products import Features
from ..work import Work
from .cuts import heard_through, part_of, seconds_to_cut
from .detector import detector_of, with_speech_marked

PIECE_SECONDS = 30  # of audio that pass through a channel at once


@dataclass(frozen=True)
class RandomChannel:
    """An utterance's effect: one random channel, from its start to its end."""

    stable_tag: ClassVar[str] = "rerecording"

    augmentation: Augmentation
    seed: int

    def __call__(self, chunks: Iterator[np.ndarray], rate: int) -> Iterator[np.ndarray]:
        rng = np.random.default_rng(self.seed)
        channel = draw_channel(rate, rng, self.augmentation)
        return (channel.record(piece, rng) for piece in in_pieces(chunks, PIECE_SECONDS * rate))


class Copies(Computation, tag="copies"):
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

    def added_to(self, groups: Sequence[Group], reader: Computation, work: Work) -> list[Group]:
        """Each group followed by its copies, which are of its speech if `reader` detects that."""
        detector = detector_of(reader)
        known = self._drawn.setdefault(detector.key if detector else "", {})
        if new := [group for group in groups if group not in known]:
            copies = [*map(self.of, with_speech_marked(new, reader, work))]
            known.update(zip(new, copies, strict=True))
        return [group + known[group] for group in groups]

    @cached_property
    def _drawn(self) -> dict[str, dict[Group, Group]]:
        """By detector and group, since every pass of every training asks for the same copies."""
        return {}

    def _copy(self, utterance: Utterance, number: int) -> Utterance:
        seed = int(key_of(self.seed, number, utterance.fingerprint), 16)
        if self.seconds and (whole := seconds_to_cut(utterance)) > self.seconds:
            start = np.random.default_rng([seed, 1]).uniform(0, whole - self.seconds)
            utterance = part_of(utterance, start, self.seconds)
        return heard_through(utterance, RandomChannel(self.augmentation, seed))


def in_pieces(chunks: Iterator[np.ndarray], size: int) -> Iterator[np.ndarray]:
    """The samples in pieces of `size`, however they came. The last is up to twice as long."""
    waiting = np.empty(0, np.float32)
    for chunk in chunks:
        waiting = np.concatenate([waiting, chunk])
        while len(waiting) >= 2 * size:
            yield waiting[:size]
            waiting = waiting[size:]
    if len(waiting):
        yield waiting
