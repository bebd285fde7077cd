"""The stage that turns audio into frames, and its settings."""

from dataclasses import replace
from typing import Any, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from ...cluster.errors import InputError
from ...kernels.frontend import Analysis, FilterBank, Level, PostProcessing, SpeechRule
from ..data.utterances import Utterance, singly
from ..products import Features
from ..stage import Stage
from ..work import Work
from .bandwidth import NARROW_RATE, WIDE_RATE, corpus_rate
from .detector import shipped_detector
from .frames import Cepstra, DetectedFrames, Frames, Lengths
from .moments import FeatureMoments

CEPSTRA_STORED = 19  # at least, so that systems with fewer share them
NARROW_FILTERS, WIDE_FILTERS = 30, 50
NARROW_CEPSTRA, WIDE_CEPSTRA = 19, 29


class FeaturesStage(Stage):
    """Turns audio into frames of cepstra, with speech detection (VAD) and normalisation (CMVN)."""

    kind: Literal["mfcc", "lfcc", "lpcc", "fbank"] = "mfcc"
    """The features are mel-frequency (`mfcc`), linear-frequency (`lfcc`) or linear prediction
    (`lpcc`) cepstra, or Kaldi's log mel filter banks (`fbank`). Those have a Povey window and a
    column for each filter, and do not use `cepstra`, `lifter` or `level`."""
    rate: int | None = Field(None, ge=1000, le=192_000)
    """The sampling rate of the analysis, in Hz. Audio at other rates is resampled. By default, it
    is 16,000 for a corpus that is wide-band throughout, and 8,000 for any other."""
    window: PositiveFloat = Field(25, le=500)
    """The length of each frame's Hamming window, in milliseconds."""
    shift: PositiveFloat = Field(10, le=500)
    """The frame shift, which is the time from one frame to the next, in milliseconds."""
    filters: int | None = Field(None, ge=2, le=256)
    """The number of triangular filters in the filter bank. By default, it is 30, or 50 for a band
    that reaches above 4 kHz."""
    low: float = 100
    """The lower edge of the filter bank, in Hz."""
    high: float | None = None
    """The upper edge of the filter bank, in Hz. By default, it is 95% of half the sampling rate,
    or all of that half for `fbank`."""
    spectrum: Literal["power", "magnitude"] = "power"
    """Whether the filters sum the `power` spectrum or the `magnitude` spectrum."""
    cepstra: int | None = Field(None, ge=0, le=255)
    """The number N of cepstral coefficients c1 to cN. With 0, a frame holds only its `level`. By
    default, it is 19, or 29 for a band that reaches above 4 kHz."""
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
    normalise_relevance: float = Field(0, ge=0, le=100_000)
    """How many frames the background's mean and variance count for beside an utterance's own, in
    CMN and CMVN without a `span`. Short utterances then keep more of their speaker's average
    spectrum."""

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.kind == "fbank" and self.normalise_relevance:
            raise ValueError(
                "every filter of `fbank` moves with the recording's gain, so no prior suits it: "
                "set `normalise_relevance` to 0"
            )
        is_wide = self.high is not None and self.high > NARROW_RATE / 2
        self.frames(self.rate or (WIDE_RATE if is_wide else NARROW_RATE))
        return self

    @property
    def needs_background(self) -> bool:
        return False

    def frames(self, rate: int = NARROW_RATE) -> Frames:
        """Gives the frames at a rate, normalised by each utterance alone."""
        parts = (
            self._filter_bank_parts(rate) if self.kind == "fbank" else self._cepstral_parts(rate)
        )
        if self.speech == "detector":
            return DetectedFrames(*parts, shipped_detector())
        return Frames(*parts)

    def _filter_bank_parts(self, rate: int) -> tuple[Cepstra, PostProcessing]:
        names = "window", "shift", "low", "high", "preemphasis", "spectrum", "remove_offset"
        given = {name: getattr(self, name) for name in names}
        bank = FilterBank(rate=rate, filters=self._sizes(rate)[0], **given)
        return Cepstra(bank), replace(self.as_a(PostProcessing), level="c0", cepstra=None)

    def _cepstral_parts(self, rate: int) -> tuple[Cepstra, PostProcessing]:
        filters, cepstra = self._sizes(rate)
        stored = cepstra or 1
        if self.kind != "lpcc":
            stored = max(stored, min(CEPSTRA_STORED, filters - 1))
        given = {"rate": rate, "filters": filters, "cepstra": stored}
        analysis = self.model_copy(update=given).as_a(Analysis)
        return Cepstra(analysis), replace(self.as_a(PostProcessing), cepstra=cepstra)

    def _sizes(self, rate: int) -> tuple[int, int]:
        """Gives the numbers of filters and of cepstra, which by default follow the band."""
        is_wide = (self.high or rate / 2) > NARROW_RATE / 2
        filters = self.filters or (WIDE_FILTERS if is_wide else NARROW_FILTERS)
        if self.cepstra is not None:
            return filters, self.cepstra
        if is_wide and filters > WIDE_CEPSTRA:
            return filters, WIDE_CEPSTRA
        return filters, NARROW_CEPSTRA

    def frames_of_corpus(self, work: Work) -> Frames:
        """Gives the frames at the rate that suits the corpus."""
        rate, remark = (self.rate, "") if self.rate else corpus_rate(work)
        if remark:
            work.remark(remark)
        try:
            return self.frames(rate)
        except ValueError as error:
            found = f"the corpus is analysed at {rate:,} Hz, and there {error}"
            raise InputError(f"{found}. Change that, or set `rate`.") from None

    def _with_prior(self, frames: Frames, work: Work) -> Frames:
        is_by_utterance = self.normalise in ("mean", "variance") and self.span is None
        if not (self.normalise_relevance and is_by_utterance and work.data.background):
            return frames
        prior = work.keep(FeatureMoments(frames.unnormalised))
        return replace(frames, prior=prior, relevance=self.normalise_relevance)

    def chosen(self, made: Any) -> dict[str, Any]:
        return {"rate": made.cepstra.analysis.rate}

    def run(self, work: Work) -> Features:
        frames = self.frames_of_corpus(work)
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
        return self._with_prior(frames, work)


def _is_whole_side(utterance: Utterance) -> bool:
    return utterance.n_channels > 1 and utterance.start is None and utterance.end is None
