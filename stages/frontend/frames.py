"""From audio to frames. The cepstra are stored; what follows is cheap, and redone at each read."""

from dataclasses import KW_ONLY, replace
from functools import cached_property

import numpy as np

from ...cluster.errors import UnusableError
from ...cluster.keys import added
from ...kernels.frontend import Analysis, PostProcessing, SpeechRule, analyse, find_speech, shape
from ...kernels.frontend.normalisation import Prior, moments
from ...kernels.vad.masks import frames_within, stretches_of
from ..data.utterances import Group, as_times
from ..formats.ready_made import KALDI_SHIFT, KALDI_WINDOW
from ..items import Arrays, Collection, Item, Lifetime, Stored, unusable_if
from ..products import Features, Speech
from .detector import DetectedSpeech

FEWEST_FRAMES = 10
NO_SPEECH = "it is silent, or holds no speech or next to none"
TOO_FAINT = (
    "its level is too low to analyse, as when 16-bit values are saved as 32-bit samples. "
    "Raise it, such as by `sox IN OUT gain -n`"
)


class Cepstra(Collection[Arrays], tag="cepstra"):
    kept = True
    per_utterance = True

    analysis: Analysis

    def lifetime(self, group: Group) -> Lifetime:
        return Lifetime.RUN if group[0].is_derived else Lifetime.STORE

    def compute(self, item: Item) -> Arrays:
        with unusable_if(ValueError):
            chunks = item.cache.audio_of(item.utterance).chunks(self.analysis.rate)
            cepstra, energy = analyse(chunks, self.analysis)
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

    @property
    def lengths(self) -> "Lengths":
        """The counts of speech frames, which are stored before there is a prior."""
        return Lengths(replace(self, prior=None, relevance=0.0))

    def compute(self, item: Item) -> Speech:
        stored, marked = self._long_enough(item)
        energy = stored.get("energy")
        frames, breaks = shape(stored["cepstra"], energy, self.shaping, marked, self._prior)
        if len(frames) < FEWEST_FRAMES:
            raise _lack_of_speech(stored, marked)
        return Speech(frames, breaks, item.utterance.text)

    def count_speech(self, item: Item) -> int:
        """Counts the frames that are speech without making them. It refuses what `compute` does."""
        stored, marked = self._long_enough(item)
        count = len(_speech_frames(stored, self.shaping.speech, marked))
        if count < (1 if self.shaping.keep_silence else FEWEST_FRAMES):
            raise _lack_of_speech(stored, marked)
        return count

    def _long_enough(self, item: Item) -> tuple[Arrays, np.ndarray | None]:
        """The stored cepstra and the mask of marked frames, for which audio is decoded once."""
        if isinstance(self.cepstra, Cepstra):
            item = Item(item.cache, (item.utterance.cached(),))
        stored = item[self.cepstra]
        if (n_frames := len(stored["cepstra"])) < FEWEST_FRAMES:
            raise UnusableError(f"it is too short, at under {FEWEST_FRAMES} frames")
        return stored, self._marked(item, n_frames)

    def moments(self, item: Item, frames: np.ndarray) -> tuple[int, np.ndarray, np.ndarray]:
        """Gives the count of the frames that are speech, and their mean and variance."""
        speech = self.speech_frames(item) if self.shaping.keep_silence else np.arange(len(frames))
        mean, variance = moments(frames, speech)
        return len(speech), mean, variance

    @cached_property
    def _prior(self) -> Prior | None:
        if not self.prior:
            return None
        background = np.array([self.prior.arrays["mean"], self.prior.arrays["variance"]], float)
        relevances = np.full(background.shape, self.relevance, float)
        if self.shaping.statics and self.shaping.level != "none":
            relevances[0, 0] = 0  # so that the recording's gain changes nothing
        return Prior(background, relevances)

    @cached_property
    def timing(self) -> tuple[float, float]:
        """The seconds between frames, and in a frame's window."""
        if not isinstance(self.cepstra, Cepstra):
            return KALDI_SHIFT, KALDI_WINDOW
        analysis = self.cepstra.analysis
        return analysis.shift_samples / analysis.rate, analysis.window_samples / analysis.rate

    def stretches(self, item: Item) -> np.ndarray | None:
        """The start and end (N, 2) of each stretch of speech, if they are detected or given."""
        speech = item.utterance.speech
        return None if speech is None else as_times(speech)

    def speech_frames(self, item: Item, rule: SpeechRule | None = None) -> np.ndarray:
        """The indices of the frames that are speech, by its own rule for pauses or by another."""
        stored = item[self.cepstra]
        marked = self._marked(item, len(stored["cepstra"]))
        return _speech_frames(stored, rule or self.shaping.speech, marked)

    def _marked(self, item: Item, n_frames: int) -> np.ndarray | None:
        stretches = self.stretches(item)
        return None if stretches is None else frames_within(stretches, n_frames, *self.timing)


def _speech_frames(stored: Arrays, rule: SpeechRule, marked: np.ndarray | None) -> np.ndarray:
    if "energy" not in stored:
        return find_speech(np.zeros(len(stored["cepstra"])), "none", marked)
    return find_speech(stored["energy"], rule, marked)


def _lack_of_speech(stored: Arrays, marked: np.ndarray | None) -> UnusableError:
    is_faint = marked is not None and marked.any() and not np.any(stored.get("energy", 1))
    return UnusableError(TOO_FAINT if is_faint else NO_SPEECH)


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

    features: Frames

    def compute(self, item: Item) -> Arrays:
        return {"frames": np.array(self.features.count_speech(item))}
