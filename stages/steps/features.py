"""From audio to frames. The cepstra are stored; what follows is cheap, and redone at each read."""

from dataclasses import replace
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from ...cluster.errors import UnusableError
from ...cluster.packs import Arrays
from ...kernels.frontend import Analysis, Level, Shaping, SpeechRule, analyse, find_speech, shape
from ...kernels.vad.masks import frames_within, stretches_of
from ..data.utterances import Utterance, singly
from ..items import Collection, Item
from ..products import Features, Speech
from ..speech.detector import DetectedSpeech, shipped_network
from ..stage import Stage
from ..work import Work

FEWEST_FRAMES = 10
CEPSTRA_STORED = 19  # at least, so that systems with fewer share them
READY_MADE_TIMING = 0.01, 0.025  # the shift and window, in seconds, of another toolkit's frames
NO_SPEECH = "it is silent, or holds no speech or next to none"
TOO_FAINT = (
    "its level is too low to analyse, as when 16-bit values are saved as 32-bit samples. "
    "Raise it, such as by `sox IN OUT gain -n`"
)


class Cepstra(Collection[Arrays]):
    kept: ClassVar[bool] = True
    per_utterance: ClassVar[bool] = True

    analysis: Analysis

    def compute(self, item: Item) -> Arrays:
        try:
            cepstra, energy = analyse(item.utterance.chunks(self.analysis.rate), self.analysis)
        except ValueError as error:
            raise UnusableError(str(error)) from None
        return {"cepstra": cepstra, "energy": energy}


class Frames(Features):
    cepstra: Collection[Arrays]
    shaping: Shaping

    def compute(self, item: Item) -> Speech:
        item = Item(item.desk, (item.utterance.held(),))
        stored = item[self.cepstra]
        if len(stored["cepstra"]) < FEWEST_FRAMES:
            raise UnusableError(f"it is too short, at under {FEWEST_FRAMES} frames")
        marked = self._marked(item, len(stored["cepstra"]))
        frames, breaks = shape(stored["cepstra"], stored.get("energy"), self.shaping, marked)
        if len(frames) < FEWEST_FRAMES:
            is_faint = marked is not None and marked.any() and not np.any(stored.get("energy", 1))
            raise UnusableError(TOO_FAINT if is_faint else NO_SPEECH)
        return Speech(frames, breaks, item.utterance.text)

    @property
    def timing(self) -> tuple[float, float]:
        """The seconds between frames, and in a frame's window."""
        if not isinstance(self.cepstra, Cepstra):
            return READY_MADE_TIMING
        analysis = self.cepstra.analysis
        return analysis.shift_samples / analysis.rate, analysis.window_samples / analysis.rate

    def stretches(self, item: Item) -> np.ndarray | None:
        """The start and end (N, 2) of each stretch of speech, if they are detected or given."""
        speech = item.utterance.speech
        return None if speech is None else np.array(speech, float).reshape(-1, 2)

    def speech_frames(self, item: Item, rule: SpeechRule | None = None) -> np.ndarray:
        """The indices of the frames that are speech, by its own rule for pauses or by another."""
        stored = item[self.cepstra]
        n_frames = len(stored["cepstra"])
        marked = self._marked(item, n_frames)
        if "energy" not in stored:
            return find_speech(np.zeros(n_frames), "none", marked)
        return find_speech(stored["energy"], rule or self.shaping.speech, marked)

    def _marked(self, item: Item, n_frames: int) -> np.ndarray | None:
        stretches = self.stretches(item)
        return None if stretches is None else frames_within(stretches, n_frames, *self.timing)


class DetectedFrames(Frames):
    """Frames within the stretches in which the detector hears speech."""

    detector: DetectedSpeech

    def stretches(self, item: Item) -> np.ndarray:
        return item[self.detector]["stretches"]


class SpeechStretches(Collection[Arrays]):
    """The stretches that frames are taken from: those marked or detected, or else the loud ones."""

    per_utterance: ClassVar[bool] = True

    frames: Frames

    def compute(self, item: Item) -> Arrays:
        if (stretches := self.frames.stretches(item)) is None:
            speech = self.frames.speech_frames(item)
            stretches = stretches_of(np.bincount(speech) > 0, *self.frames.timing)
        return {"stretches": stretches.clip(0, item.utterance.seconds)}


class Lengths(Collection[Arrays]):
    """The count of speech frames. Asking for it finds every bad recording before any training."""

    kept: ClassVar[bool] = True
    per_utterance: ClassVar[bool] = True

    features: Features

    def compute(self, item: Item) -> Arrays:
        n_frames = len(item[self.features].frames)
        if isinstance(self.features, Frames) and self.features.shaping.keep_silence:
            n_frames = len(self.features.speech_frames(item))
        return {"frames": np.array(n_frames)}


class FeaturesStage(Stage):
    """Turns audio into frames of cepstra."""

    kind: Literal["mfcc", "lfcc", "lpcc"] = "mfcc"
    """Mel-frequency, linear-frequency or LPC cepstra."""
    rate: int = Field(8000, ge=1000, le=192_000)
    """Hz. Audio at other rates is resampled."""
    window: PositiveFloat = Field(25, le=500)
    """Milliseconds in a frame."""
    shift: PositiveFloat = Field(10, le=500)
    """Milliseconds between frames."""
    filters: int = Field(30, ge=2, le=256)
    """The size of the filter bank."""
    low: float = 100
    """Hz: the filter bank's lower edge."""
    high: float | None = None
    """Hz: its upper edge. By default, 95% of half the rate."""
    spectrum: Literal["power", "magnitude"] = "power"
    """What the filters sum."""
    cepstra: int = Field(19, ge=0, le=255)
    """N, of c1..cN. 0 leaves the level alone."""
    order: int | None = None
    """Of linear prediction. By default, N."""
    remove_offset: bool = True
    """Takes each window's mean out of its samples, which HTK by default does not."""
    preemphasis: float = Field(0.97, ge=0, le=1)
    """0 is none."""
    lifter: int = Field(22, ge=0)
    """0 is none."""
    level: Level = "c0"
    """What stands beside the cepstra: c0, log energy or neither."""
    statics: bool = True
    """Whether a frame holds the cepstra themselves."""
    deltas: bool = True
    """Their slopes over ±2 frames."""
    accelerations: bool = False
    """The deltas' slopes."""
    rasta: bool = False
    """Filters each cepstrum over time, to remove a fixed channel."""
    speech: SpeechRule = "detector"
    """How speech is found (VAD). The `detector` drops tones, music, noise and the other side's
    echo, and then pauses by their energy. The others go by energy alone: speech is within 30 dB of
    the peak (`peak`), and also well above the floor (`both`), or it is every frame (`none`)."""
    keep_silence: bool = False
    """Keeps every frame, as chains need, but still normalises by the speech alone."""
    normalise: Literal["none", "mean", "variance", "warp"] = "mean"
    """Removes the mean, scales to unit variance too, or warps to a normal distribution."""
    span: int | None = Field(None, le=100_000)
    """Frames in a sliding window for normalising. By default, the utterance (300 to warp)."""

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        self.frames()
        return self

    def frames(self) -> Frames:
        analysis = self.model_copy(update={"cepstra": self.cepstra or 1}).as_a(Analysis)
        if self.kind != "lpcc":
            stored = max(self.cepstra, min(CEPSTRA_STORED, self.filters - 1))
            analysis = replace(analysis, cepstra=stored)
        parts = Cepstra(analysis), self.as_a(Shaping)
        if self.speech == "detector":
            return DetectedFrames(*parts, DetectedSpeech(shipped_network()))
        return Frames(*parts)

    def run(self, work: Work) -> Features:
        frames = self.frames()
        work.fill(Lengths(frames), singly(utterances := work.data.utterances))
        unmarked = [each for each in utterances if each.speech is None]
        if len(unmarked) < len(utterances):
            work.remark(
                f"the corpus's own marks say where the speech is in "
                f"{len(utterances) - len(unmarked):,} of its {len(utterances):,} utterances"
            )
        if self.speech != "detector" and (n_sides := sum(map(_is_whole_side, unmarked))):
            work.remark(
                f"{n_sides:,} of the utterances are whole sides of calls, and with `speech: "
                f"{self.speech}` their echo and tones are scored as speech. Set `speech: detector`"
            )
        return frames


def _is_whole_side(utterance: Utterance) -> bool:
    return utterance.n_channels > 1 and utterance.start is None and utterance.end is None
