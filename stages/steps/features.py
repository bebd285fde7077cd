"""From audio to frames. The cepstra are stored; what follows is cheap, and redone at each read."""

from dataclasses import replace
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from ...cluster.errors import UnusableError
from ...cluster.packs import Arrays
from ...kernels.frontend import Analysis, Level, Shaping, SpeechRule, analyse, shape
from ..data.utterances import singly
from ..items import Collection, Item
from ..products import Features, Speech
from ..stage import Stage
from ..work import Work

FEWEST_FRAMES = 10
CEPSTRA_STORED = 19  # at least, so that systems with fewer share them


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
        stored = item[self.cepstra]
        if len(stored["cepstra"]) < FEWEST_FRAMES:
            raise UnusableError(f"it is too short, at under {FEWEST_FRAMES} frames")
        frames, breaks = shape(stored["cepstra"], stored.get("energy"), self.shaping)
        if len(frames) < FEWEST_FRAMES:
            raise UnusableError("it is silent, or has next to no speech")
        return Speech(frames, breaks, item.utterance.text)


class Lengths(Collection[Arrays]):
    """Asking for these finds every unusable recording before any training."""

    kept: ClassVar[bool] = True
    per_utterance: ClassVar[bool] = True

    features: Features

    def compute(self, item: Item) -> Arrays:
        return {"frames": np.array(len(item[self.features].frames))}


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
    speech: SpeechRule = "both"
    """Speech is within 30 dB of the peak (`peak`), and also well above the floor (`both`)."""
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
        return Frames(Cepstra(analysis), self.as_a(Shaping))

    def run(self, work: Work) -> Features:
        frames = self.frames()
        work.fill(Lengths(frames), singly(work.data.utterances))
        return frames
