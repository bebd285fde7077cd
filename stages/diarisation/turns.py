"""Who speaks when in an utterance, and each of its voices as an utterance of its own."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np

from ...cluster.errors import UnusableError
from ...kernels.diarisation.clustering import voices_of
from ...kernels.diarisation.windows import Windows, moment_vectors, overlapping, steps_of, turns_of
from ...kernels.frontend import Analysis, PostProcessing
from ..data.utterances import Utterance, as_stretches
from ..encoder.vectors import Encoder
from ..frontend.copies import OfSpeech, part_of, seconds_to_cut
from ..frontend.detector import DetectedSpeech, shipped_network
from ..frontend.frames import NO_SPEECH, Cepstra, DetectedFrames, Frames
from ..items import Arrays, Cache, Collection, Computation, Item, Value

PIECE_SECONDS = 600  # of a long recording, that are analysed at once
SHORTEST_VOICE = 1.0  # seconds, of one that is scored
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

    frames: Frames
    encoder: Encoder | None
    count: int | None  # None to estimate it

    @classmethod
    def of(cls, system: Computation, count: int | None) -> Self:
        parts = system.all_parts
        detector = next((each for each in parts if isinstance(each, DetectedSpeech)), None)
        encoder = next((each for each in parts if isinstance(each, Encoder)), None)
        return cls(_frames(detector), encoder, count)

    def compute(self, item: Item) -> Arrays:
        described = self.described(item)
        return described.turns(voices_of(described.descriptions, self.count))

    def described(self, item: Item) -> Described:
        pieces = [*self._pieces(item)]
        if not sum(len(piece["steps"]) for piece in pieces):
            raise UnusableError(NO_SPEECH)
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
            part = Item(_Unstored(), (piece.cached(),))
            if len(self.frames.speech_frames(part)) > 100:  # a long recording may have silent hours
                yield self._analysed(part, offset)

    def _analysed(self, item: Item, offset: float) -> dict[str, np.ndarray]:
        cepstra, frames = item[self.frames].frames, self.frames.speech_frames(item)
        times = _times(self.frames, frames, steps := steps_of(frames))
        stretches = np.clip(self.frames.stretches(item), 0, item.utterance.seconds)  # pyright: ignore[reportCallIssue, reportArgumentType]
        found = {"cepstra": cepstra, "steps": steps, "times": times + offset}
        if self.encoder:
            heard = self.encoder.speech_frames(item)
            windows = overlapping(len(heard))
            places = np.searchsorted(heard, times.mean(axis=1) / self.encoder.speech.timing[0])
            middles = windows.mean(axis=1)
            nearest = np.searchsorted((middles[:-1] + middles[1:]) / 2, places)
            found["vectors"] = self.encoder.of_windows(item, heard, windows)[nearest]
            found["windows"] = _times(self.encoder.speech, heard, windows)[nearest] + offset
        return {**found, "stretches": stretches + offset}


class Voice(NamedTuple):
    """One voice of an utterance."""

    turns: np.ndarray  # (N, 2), in seconds from the start of the recording
    utterance: Utterance  # its turns, joined end to end

    @property
    def seconds(self) -> float:
        return self.utterance.seconds


def voices_in(utterance: Utterance, found: Arrays) -> list[Voice]:
    """The voices that `VoiceTurns` found, in the order in which they are first heard."""
    numbers = np.unique(found["voices"])
    return [voice_of(utterance, found["turns"][found["voices"] == each]) for each in numbers]


def long_enough(voices: list[Voice]) -> list[Voice]:
    """Those with enough speech to be scored, or else the longest."""
    least = min(SHORTEST_VOICE, max((each.seconds for each in voices), default=0))
    return [each for each in voices if each.seconds >= least]


def voice_of(utterance: Utterance, turns: np.ndarray) -> Voice:
    """Cuts the turns out, so that a voice costs only as much analysis as it has speech."""
    own = utterance.marked(as_stretches(turns))
    seconds = seconds_to_cut(own)
    if not utterance.source:  # only the span of the file that holds the turns is read
        own = part_of(own, 0, seconds)
    joined = own.altered(OfSpeech(own.speech or (), _Unchanged()))
    joined = joined._replace(speech=((0.0, math.inf),), seconds=seconds)
    return Voice(turns + (utterance.start or 0.0), joined)


def pieces_of(utterance: Utterance) -> list[Utterance]:
    """Equal spans of a long file. Audio that is in memory already stays whole."""
    seconds = seconds_to_cut(utterance)
    if utterance.source or utterance.effect or seconds <= PIECE_SECONDS:
        return [utterance]
    length = seconds / (count := math.ceil(seconds / PIECE_SECONDS))
    return [part_of(utterance, number * length, length) for number in range(count)]


@cache
def _shipped_detector() -> DetectedSpeech:
    return DetectedSpeech(shipped_network())


def _frames(detector: DetectedSpeech | None) -> Frames:
    """Static LPC cepstra of the telephone band. A voice's own channel helps, so it is left in."""
    cepstra = Cepstra(Analysis(kind="lpcc", rate=8000, cepstra=23, order=20))
    shaping = PostProcessing(deltas=False, speech="detector", normalise="none")
    return DetectedFrames(cepstra, shaping, detector or _shipped_detector())


def _times(features: Frames, frames: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """The start and end (N, 2), in seconds, of each `frames[first:after]`."""
    shift, window = features.timing
    return (frames[spans - [0, 1]] + [0, 1]) * shift + (window - shift) / 2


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
