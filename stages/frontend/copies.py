"""Data augmentation: simulated copies of speech, which are made as audio is read."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from ...cluster.keys import key_of
from ...kernels.channels import Augmentation, draw_channel
from ...kernels.vad.masks import mask_of
from ..data.utterances import Effect, Group, Stretches, Utterance, as_stretches, as_times
from ..items import Computation
from ..products import Features
from ..work import Work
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


@dataclass(frozen=True)
class OfSpeech:
    """An effect on the stretches of speech alone, joined end to end."""

    stretches: Stretches
    effect: Effect

    def __call__(self, chunks: Iterator[np.ndarray], rate: int) -> Iterator[np.ndarray]:
        return self.effect(self._cut(chunks, rate), rate)

    def _cut(self, chunks: Iterator[np.ndarray], rate: int) -> Iterator[np.ndarray]:
        bounds = (as_times(self.stretches) * rate).round().astype(int)
        for chunk in chunks:
            yield chunk[mask_of(bounds.clip(0, len(chunk)), len(chunk))]
            bounds -= len(chunk)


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


@dataclass(frozen=True)
class InTurn:
    """One effect after another."""

    first: Effect
    second: Effect

    def __call__(self, chunks: Iterator[np.ndarray], rate: int) -> Iterator[np.ndarray]:
        return self.second(self.first(chunks, rate), rate)


def heard_through(utterance: Utterance, channel: Effect) -> Utterance:
    """A copy of its speech, if that is marked, or else of all of it."""
    if utterance.effect:
        return utterance.altered(InTurn(utterance.effect, channel))
    if utterance.speech is None:
        return utterance.altered(channel)
    copy = utterance.altered(OfSpeech(utterance.speech, channel))
    return copy._replace(speech=((0.0, math.inf),), seconds=seconds_to_cut(utterance))


def first_seconds(group: Group, seconds: float) -> Group:
    """The beginning of a group, counted in `seconds_to_cut`. It ends on no scrap of under 1 s."""
    found = []
    for each in group:
        whole = seconds_to_cut(each)
        found.append(each if whole <= seconds else part_of(each, 0, seconds))
        if (seconds := seconds - whole) < 1:
            break
    return tuple(found)


def seconds_to_cut(utterance: Utterance) -> float:
    """Its seconds of speech if they are marked, or else all its seconds."""
    if utterance.speech is None:
        return utterance.seconds
    return sum(end - start for start, end in utterance.speech)


def part_of(utterance: Utterance, offset: float, seconds: float) -> Utterance:
    """A span within the utterance's own, counted in `seconds_to_cut`. Its text is not known."""
    if utterance.speech is not None:
        starts, ends = np.array(utterance.speech).T
        before = np.cumsum(ends - starts) - (ends - starts)  # the speech before each stretch
        times = (starts - before)[:, None] + [offset, offset + seconds]
        times = times.clip(starts[:, None], ends[:, None])
        times = times[times[:, 0] < times[:, 1]]
        first, last = times[[0, -1], [0, 1]].tolist()
        span = part_of(utterance._replace(speech=None), first, last - first)
        return span.marked(as_stretches(times - first))
    start = round((utterance.start or 0.0) + offset, 3)
    fingerprint = key_of(utterance.fingerprint, start, seconds)
    span = {"start": start, "end": start + seconds, "seconds": seconds}
    return utterance._replace(fingerprint=fingerprint, text="", is_derived=True, **span)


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
