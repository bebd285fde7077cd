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
    """Turns audio into frames of cepstra, with speech detection (VAD) and normalisation (CMVN)."""

    kind: Literal["mfcc", "lfcc", "lpcc"] = "mfcc"
    """The kind of cepstra is mel-frequency (`mfcc`), linear-frequency (`lfcc`) or linear prediction
    (`lpcc`)."""
    rate: int = Field(8000, ge=1000, le=192_000)
    """The sampling rate of the analysis, in Hz. Audio at other rates is resampled."""
    window: PositiveFloat = Field(25, le=500)
    """The length of each frame's Hamming window, in milliseconds."""
    shift: PositiveFloat = Field(10, le=500)
    """The frame shift, which is the time from one frame to the next, in milliseconds."""
    filters: int = Field(30, ge=2, le=256)
    """The number of triangular filters in the filter bank."""
    low: float = 100
    """The lower edge of the filter bank, in Hz."""
    high: float | None = None
    """The upper edge of the filter bank, in Hz. By default, it is 95% of half the sampling rate."""
    spectrum: Literal["power", "magnitude"] = "power"
    """Whether the filters sum the `power` spectrum or the `magnitude` spectrum."""
    cepstra: int = Field(19, ge=0, le=255)
    """The number N of cepstral coefficients c1 to cN. With 0, a frame holds only its `level`."""
    order: int | None = None
    """The order of linear prediction (LPC) for `lpcc`. By default, it equals `cepstra`."""
    remove_offset: bool = True
    """Whether each window's mean (its DC offset) is removed from its samples, which HTK by default
    does not do."""
    preemphasis: float = Field(0.97, ge=0, le=1)
    """The pre-emphasis coefficient; 0 turns it off."""
    lifter: int = Field(22, ge=0)
    """The cepstral liftering coefficient; 0 turns it off."""
    level: Level = "c0"
    """A frame's level is given by `c0` or by the log `energy`, or is left out (`none`)."""
    statics: bool = True
    """Whether a frame holds the static coefficients, which are the cepstra themselves."""
    deltas: bool = True
    """Whether a frame holds the deltas, which are the cepstra's slopes over ±2 frames."""
    accelerations: bool = False
    """Whether a frame holds the accelerations (delta-deltas), which are the deltas' slopes."""
    rasta: bool = False
    """Whether each coefficient is RASTA-filtered over time, which removes a fixed channel."""
    speech: SpeechRule = "detector"
    """The method of voice activity detection (VAD). The `detector` drops tones, music, noise and
    the other side's echo, and then pauses by their energy. The others go by energy alone: speech is
    within 30 dB of the peak (`peak`), and also well above the floor (`both`), or it is every frame
    (`none`)."""
    keep_silence: bool = False
    """Whether frames without speech are kept, as HMMs need. Normalisation (CMVN) still measures the
    speech alone."""
    normalise: Literal["none", "mean", "variance", "warp"] = "mean"
    """Features get cepstral mean normalisation (CMN, `mean`), mean and variance normalisation
    (CMVN, `variance`), feature warping (`warp`) or `none`."""
    span: int | None = Field(None, le=100_000)
    """The number of frames in the sliding window of normalisation (CMVN). By default, it is the
    whole utterance, or 300 frames for feature warping."""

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
