"""Who speaks when in an utterance, and each of its voices as an utterance of its own."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from ...kernels.diarisation.clustering import voices_of
from ...kernels.diarisation.windows import Windows, moment_vectors, overlapping, steps_of, turns_of
from ...kernels.frontend import Analysis, PostProcessing
from ...kernels.vad.masks import edge_times
from ..data.utterances import Utterance, as_stretches
from ..encoder.vectors import Encoder
from ..frontend.cuts import heard_through, part_of, seconds_to_cut
from ..frontend.detector import DetectedSpeech, detector_of, shipped_detector
from ..frontend.frames import Cepstra, DetectedFrames, Frames
from ..items import Arrays, Cache, Collection, Computation, Item, Value

PIECE_SECONDS = 600  # of a long recording, that are analysed at once
SHORTEST_VOICE = 1.0  # seconds, of one that is scored
NO_TEXT = "a system that must know what is said cannot split a recording into voices"
# These were chosen on telephone calls, read speech and quick changes of speaker: see `Windows`.
OF_CEPSTRA = {"weight": 200.0, "same_voice": 0.06, "same_sound": 0.45}
OF_ENCODER = {"weight": 15.0, "same_voice": 0.35, "same_sound": 0.8}


class Described(NamedTuple):
    """An utterance's stretches of speech (S, 2), and the descriptions of its steps."""

    stretches: np.ndarray
    descriptions: list[Windows]

    def turns(self, labels: np.ndarray) -> Arrays:
        times, voices = turns_of(self.stretches, self.descriptions[0].times, labels)
        return {"turns": times, "voices": voices}


class VoiceTurns(Collection[Arrays], tag="voice_turns"):
    """The "turns" (N, 2), in seconds from the utterance's start, and the "voices" (N,) in them.

    Every system has the steps described by their cepstra, and one with an encoder by that too.
    """

    kept = True
    per_utterance = True

    frames: DetectedFrames
    encoder: Encoder | None
    count: int | None  # None to estimate it

    @classmethod
    def of(cls, system: Computation, count: int | None) -> Self:
        encoder = next((each for each in system.all_parts if isinstance(each, Encoder)), None)
        return cls(_frames(detector_of(system)), encoder, count)

    def compute(self, item: Item) -> Arrays:
        if not (described := self.described(item)):
            return {"turns": np.zeros((0, 2)), "voices": np.zeros(0, int)}
        return described.turns(voices_of(described.descriptions, self.count))

    def described(self, item: Item) -> Described | None:
        """None if the utterance has no speech."""
        if not (pieces := [each for each in self._pieces(item) if each]):
            return None
        n_frames = 0
        for piece in pieces:
            piece["steps"] += n_frames
            n_frames += len(piece["cepstra"])
        found = {name: np.concatenate([p.pop(name) for p in pieces]) for name in [*pieces[0]]}
        moments = moment_vectors(found["cepstra"], found["steps"])
        descriptions = [Windows(moments, found["times"], **OF_CEPSTRA)]
        if self.encoder:
            descriptions.append(Windows(found["vectors"], found["windows"], **OF_ENCODER))
        return Described(found["stretches"], descriptions)

    def _pieces(self, item: Item) -> Iterator[dict[str, np.ndarray]]:
        whole = item.utterance
        if len(pieces := pieces_of(whole)) == 1:
            yield self._analysed(item, 0.0)
            return
        for piece in pieces:
            offset = (piece.start or 0.0) - (whole.start or 0.0)
            yield self._analysed(Item(_Unstored(), (piece.cached(),)), offset)

    def _analysed(self, item: Item, offset: float) -> dict[str, np.ndarray]:
        if len(steps := steps_of(frames := self.frames.speech_frames(item))) < 2:
            return {}
        times = _times(self.frames, frames, steps)
        stretches = self.frames.stretches(item).clip(0, item.utterance.seconds)
        found = {"cepstra": item[self.frames].frames, "steps": steps, "times": times + offset}
        if self.encoder:
            heard = self.encoder.speech_frames(item)
            windows = overlapping(len(heard))
            places = np.searchsorted(heard, times.mean(axis=1) / self.encoder.speech.timing[0])
            middles = windows.mean(axis=1)
            nearest = np.searchsorted((middles[:-1] + middles[1:]) / 2, places)
            found["vectors"] = self.encoder.of_windows(item, heard, windows)[nearest]
            found["windows"] = _times(self.encoder.speech, heard, windows)[nearest] + offset
        return {**found, "stretches": stretches + offset}


def long_enough(found: Arrays) -> dict[int, np.ndarray]:
    """The turns of each voice that has enough speech to be scored, or else of the longest."""
    seconds = np.bincount(found["voices"], np.diff(found["turns"])[:, 0])
    numbers = np.flatnonzero(seconds >= min(SHORTEST_VOICE, seconds.max(initial=0)))
    return {number: found["turns"][found["voices"] == number] for number in numbers.tolist()}


def voice_of(utterance: Utterance, turns: np.ndarray) -> Utterance:
    """Joins the turns end to end, so that a voice costs only as much analysis as it has speech."""
    own = utterance.marked(as_stretches(turns.round(2)))  # on whole samples, however it is read
    if not utterance.source:  # only the span of the file that holds the turns is read
        own = part_of(own, 0, seconds_to_cut(own))
    return heard_through(own, _Unchanged())


def pieces_of(utterance: Utterance) -> list[Utterance]:
    """Equal spans of a long file. Audio that is in memory already stays whole."""
    seconds = seconds_to_cut(utterance)
    if utterance.source or utterance.effect or seconds <= PIECE_SECONDS:
        return [utterance]
    length = seconds / (count := math.ceil(seconds / PIECE_SECONDS))
    return [part_of(utterance, number * length, length) for number in range(count)]


def _frames(detector: DetectedSpeech | None) -> DetectedFrames:
    """Static LPC cepstra of the telephone band. A voice's own channel helps, so it is left in."""
    cepstra = Cepstra(Analysis(kind="lpcc", rate=8000, cepstra=23, order=20))
    shaping = PostProcessing(deltas=False, speech="detector", normalise="none")
    return DetectedFrames(cepstra, shaping, detector or shipped_detector())


def _times(features: Frames, frames: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """The start and end (N, 2), in seconds, of each `frames[first:after]`."""
    edges = np.column_stack([frames[spans[:, 0]], frames[spans[:, 1] - 1] + 1])
    return edge_times(edges, *features.timing)


@dataclass(frozen=True)
class _Unchanged:
    def __call__(self, chunks: Iterator[np.ndarray], rate: int) -> Iterator[np.ndarray]:
        return chunks


class _Unstored(Cache):
    """Holds the results of one piece, which are of no use once it is described."""

    def __init__(self) -> None:
        super().__init__()
        self._values: dict[str, Any] = {}

    def value(self, collection: Collection[Value], item: Item) -> Value:
        if collection.key not in self._values:
            self._values[collection.key] = self.computed(collection, item)
        return self._values[collection.key]
