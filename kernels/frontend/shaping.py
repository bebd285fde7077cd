"""From stored cepstra to the frames that models see. Cheap, so it is redone at every read."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from ..compile.jit import lean_kernel
from .choices import check_choices
from .derivatives import rasta_filtered, with_derivatives
from .normalisation import Prior, standardise, standardised_in_windows, warp
from .speech import SpeechRule, find_speech

Level = Literal["c0", "energy", "none"]

WARP_SPAN = 300
LARGEST_FEATURE = 1e15  # sums of squares must fit in float32


@dataclass(frozen=True)
class PostProcessing:
    """A frame is the level and c1..cK, then their deltas, then their accelerations."""

    stable_tag: ClassVar[str] = "shaping"

    level: Level = "c0"
    cepstra: int | None = None  # K; None keeps all that are stored
    statics: bool = True
    deltas: bool = True
    accelerations: bool = False
    rasta: bool = False
    speech: SpeechRule = "both"
    keep_silence: bool = False  # keep every frame, but still normalise by the speech alone
    normalise: Literal["none", "mean", "variance", "warp"] = "mean"
    span: int | None = None  # frames of a sliding window; None is the utterance, or 300 to warp

    def __post_init__(self) -> None:
        check_choices(self)
        if not any(self.orders):
            raise ValueError("no features are left: turn on statics, deltas or accelerations")
        if self.cepstra is not None and self.cepstra < (self.level == "none"):
            raise ValueError(f"cepstra is {self.cepstra}: keep at least 1, or 0 and a level")
        if self.span is not None and self.span < 2:
            raise ValueError(f"span is {self.span}: a sliding window needs at least 2 frames")

    @property
    def orders(self) -> list[bool]:
        """Whether a frame holds each derivative, from the 0th to the 2nd."""
        return [self.statics, self.deltas, self.accelerations]

    def n_statics(self, n_stored: int) -> int:
        """The columns of one derivative, given those of c0..cN."""
        if self.cepstra is not None and self.cepstra >= n_stored:
            raise ValueError(f"{self.cepstra} cepstra are wanted, but {n_stored - 1} were computed")
        return (n_stored - 1 if self.cepstra is None else self.cepstra) + (self.level != "none")

    def n_features(self, n_stored: int) -> int:
        return self.n_statics(n_stored) * sum(self.orders)


def shape(
    cepstra: np.ndarray,
    energy: np.ndarray | None,
    shaping: PostProcessing,
    marked: np.ndarray | None = None,
    prior: Prior | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Float32 frames (kept, D), and the indices of those that start a stretch of speech.

    `cepstra` (T, N + 1) and `energy` (T,) come from `analyse`. With no energy, `cepstra` are
    ready-made features: every column is a static and every frame is speech. An utterance with no
    speech gives no frames. If there is a mask of `marked` frames, no other frame is speech. A
    `prior` counts in the mean and variance of a whole utterance.
    """
    values = _statics(cepstra, energy, shaping)
    if energy is not None:
        speech = find_speech(energy, shaping.speech, marked)
        if shaping.keep_silence and marked is not None and len(speech):
            values = _without_other_sounds(values, energy < energy[speech].min(), marked)
    else:
        speech = np.arange(len(values)) if marked is None else np.flatnonzero(marked)
    if shaping.rasta:
        values = rasta_filtered(values)
    if shaping.keep_silence and len(speech):
        kept, speech_among_kept = np.arange(len(values)), speech
    else:
        kept, speech_among_kept = speech, np.arange(len(speech))
    frames = with_derivatives(values, kept, shaping.orders)
    if len(kept) and shaping.normalise != "none":
        frames = _normalised(frames, speech_among_kept, shaping, prior)
    starts = np.empty_like(kept)
    return frames, starts[: _find_starts(kept, starts)].copy()


def _statics(cepstra: np.ndarray, energy: np.ndarray | None, shaping: PostProcessing) -> np.ndarray:
    if energy is not None:
        first = int(shaping.level == "none")
        cepstra = cepstra[:, first : first + shaping.n_statics(cepstra.shape[1])]
        if shaping.level == "energy":
            cepstra = np.column_stack([energy, cepstra[:, 1:]])
    elif not (abs(cepstra) < LARGEST_FEATURE).all():
        raise ValueError(f"some features are NaN, infinite or beyond {LARGEST_FEATURE:g}")
    return np.require(cepstra, np.float32, ["C", "W", "A"])  # the kernels' one signature


def _without_other_sounds(values: np.ndarray, quiet: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """Puts the recording's own pauses in place of what is loud but no speech, which keeps time."""
    others, pauses = np.flatnonzero(~quiet & ~marked), np.flatnonzero(quiet)
    if not (len(others) and len(pauses)):
        return values
    values = values.copy()
    values[others] = values[np.resize(pauses, len(others))]
    return values


def _normalised(
    frames: np.ndarray, speech: np.ndarray, shaping: PostProcessing, prior: Prior | None
) -> np.ndarray:
    divide = shaping.normalise == "variance"
    if shaping.normalise == "warp":
        warp(frames, speech, min(shaping.span or WARP_SPAN, len(speech)))
    elif shaping.span and shaping.span < len(speech):
        frames = standardised_in_windows(frames, speech, shaping.span, divide)
    else:
        standardise(frames, speech, divide, prior)
    return frames


@lean_kernel
def _find_starts(rows: np.ndarray, starts: np.ndarray) -> int:
    """Lists the places in `rows` at which runs of consecutive ones start, and counts them."""
    count = 0
    for i in range(len(rows)):
        if i == 0 or rows[i] != rows[i - 1] + 1:
            starts[count] = i
            count += 1
    return count
