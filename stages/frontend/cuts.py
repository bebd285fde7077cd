"""Cutting an utterance down to a span or to its speech, as its audio is read."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...cluster.keys import key_of
from ...kernels.vad.masks import mask_of
from ..data.utterances import Effect, Group, Stretches, Utterance, as_stretches, as_times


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
