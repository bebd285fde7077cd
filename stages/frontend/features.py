"""The stage that turns audio into frames, and its settings."""

from dataclasses import replace
from typing import Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from ...kernels.frontend import Analysis, Level, PostProcessing, SpeechRule
from ..data.utterances import Utterance, singly
from ..products import Features
from ..stage import Stage
from ..work import Work
from .detector import DetectedSpeech, shipped_network
from .frames import Cepstra, DetectedFrames, Frames, Lengths

CEPSTRA_STORED = 19  # at least, so that systems with fewer share them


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
        parts = Cepstra(analysis), self.as_a(PostProcessing)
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
