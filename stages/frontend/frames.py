"""From audio to frames. The cepstra are stored; what follows is cheap, and redone at each read."""

from dataclasses import KW_ONLY, replace
from functools import cached_property

import numpy as np

from ...cluster.errors import UnusableError
from ...cluster.keys import added
from ...kernels.frontend import Analysis, PostProcessing, SpeechRule, analyse, find_speech, shape
from ...kernels.vad.masks import frames_within, stretches_of
from ..items import Arrays, Collection, Item, Stored, unusable_if
from ..products import Features, Speech
from .detector import DetectedSpeech

FEWEST_FRAMES = 10
SMALLEST_VARIANCE = 1e-8
READY_MADE_TIMING = 0.01, 0.025  # the shift and window, in seconds, of another toolkit's frames
NO_SPEECH = "it is silent, or holds no speech or next to none"
TOO_FAINT = (
    "its level is too low to analyse, as when 16-bit values are saved as 32-bit samples. "
    "Raise it, such as by `sox IN OUT gain -n`"
)


class Cepstra(Collection[Arrays], tag="cepstra"):
    kept = True
    per_utterance = True

    analysis: Analysis

    def compute(self, item: Item) -> Arrays:
        with unusable_if(ValueError):
            cepstra, energy = analyse(item.utterance.chunks(self.analysis.rate), self.analysis)
        return {"cepstra": cepstra, "energy": energy}


class Frames(Features, tag="frames"):
    """The frames that models see: stored cepstra after deltas, VAD and CMVN.

    With a `prior`, CMVN uses MAP estimates, in which the background's "mean" and "variance" count
    as `relevance` frames. The mean of a few words says more of the words than of the channel.
    """

    cepstra: Collection[Arrays]
    shaping: PostProcessing
    _: KW_ONLY
    prior: Stored | None = added(None)
    relevance: float = added(0.0)

    @cached_property
    def unnormalised(self) -> "Frames":
        shaping = replace(self.shaping, normalise="none")
        return replace(self, shaping=shaping, prior=None, relevance=0.0)

    def compute(self, item: Item) -> Speech:
        item = Item(item.cache, (item.utterance.cached(),))
        stored = item[self.cepstra]
        if len(stored["cepstra"]) < FEWEST_FRAMES:
            raise UnusableError(f"it is too short, at under {FEWEST_FRAMES} frames")
        marked = self._marked(item, len(stored["cepstra"]))
        shaping = self.unnormalised.shaping if self.prior else self.shaping
        frames, breaks = shape(stored["cepstra"], stored.get("energy"), shaping, marked)
        if len(frames) < FEWEST_FRAMES:
            is_faint = marked is not None and marked.any() and not np.any(stored.get("energy", 1))
            raise UnusableError(TOO_FAINT if is_faint else NO_SPEECH)
        if self.prior:
            self._normalise(item, frames, self.prior.arrays)
        return Speech(frames, breaks, item.utterance.text)

    def moments(self, item: Item, frames: np.ndarray) -> tuple[int, np.ndarray, np.ndarray]:
        """Gives the count of the frames that are speech, and their mean and variance."""
        speech = frames[self.speech_frames(item)] if self.shaping.keep_silence else frames
        mean = np.einsum("td->d", speech) / len(speech)
        centred = speech - mean
        variance = np.einsum("td,td->d", centred, centred) / len(speech)
        return len(speech), mean.astype(float), variance.astype(float)

    def _normalise(self, item: Item, frames: np.ndarray, prior: Arrays) -> None:
        count, mean, variance = self.moments(item, frames)
        share = self.relevance / (count + self.relevance)
        towards_prior = share * (prior["mean"] - mean)
        if self.shaping.statics and self.shaping.level != "none":
            towards_prior[0] = 0  # so that the recording's gain changes nothing
        frames -= (mean + towards_prior).astype(np.float32)
        if self.shaping.normalise == "variance":
            variance += share * (prior["variance"] - variance)
            frames *= (np.maximum(variance, SMALLEST_VARIANCE) ** -0.5).astype(np.float32)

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


class DetectedFrames(Frames, tag="detected_frames"):
    """Frames within the stretches in which the detector hears speech."""

    detector: DetectedSpeech

    def stretches(self, item: Item) -> np.ndarray:
        return item[self.detector]["stretches"]


class SpeechStretches(Collection[Arrays], tag="speech_stretches"):
    """The stretches that frames are taken from: those marked or detected, or else the loud ones."""

    per_utterance = True

    frames: Frames

    def compute(self, item: Item) -> Arrays:
        if (stretches := self.frames.stretches(item)) is None:
            speech = self.frames.speech_frames(item)
            stretches = stretches_of(np.bincount(speech) > 0, *self.frames.timing)
        return {"stretches": stretches.clip(0, item.utterance.seconds)}


class Lengths(Collection[Arrays], tag="lengths"):
    """The count of speech frames. Asking for it finds every bad recording before any training."""

    kept = True
    per_utterance = True

    features: Features

    def compute(self, item: Item) -> Arrays:
        n_frames = len(item[self.features].frames)
        if isinstance(self.features, Frames) and self.features.shaping.keep_silence:
            n_frames = len(self.features.speech_frames(item))
        return {"frames": np.array(n_frames)}
