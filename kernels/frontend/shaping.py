"""From stored cepstra to the frames that models see. Cheap, so it is redone at every read."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from ..compile.jit import kernel
from .choices import check_choices
from .normalisation import standardise, warp
from .speech import SpeechRule, find_speech

Level = Literal["c0", "energy", "none"]

RASTA_POLE = 0.98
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
) -> tuple[np.ndarray, np.ndarray]:
    """Float32 frames (kept, D), and the indices of those that start a stretch of speech.

    `cepstra` (T, N + 1) and `energy` (T,) come from `analyse`. With no energy, `cepstra` are
    ready-made features: every column is a static and every frame is speech. An utterance with no
    speech gives no frames. If there is a mask of `marked` frames, no other frame is speech.
    """
    values = _statics(cepstra, energy, shaping)
    if energy is not None:
        speech = find_speech(energy, shaping.speech, marked)
        if shaping.keep_silence and marked is not None and len(speech):
            values = _without_other_sounds(values, energy < energy[speech].min(), marked)
    else:
        speech = np.arange(len(values)) if marked is None else np.flatnonzero(marked)
    kept = np.arange(len(values)) if shaping.keep_silence and len(speech) else speech
    width = values.shape[1]
    frames = np.empty((len(kept), width * sum(shaping.orders)), np.float32)
    if not len(kept):
        return frames, kept
    if shaping.rasta:
        values = regress(values, RASTA_POLE)
    column = 0
    for order, wanted in enumerate(shaping.orders):
        if order and any(shaping.orders[order:]):
            values = regress(values)
        if wanted:
            _normalise(values, speech, kept, shaping, frames, column)
            column += width
    starts = np.ones(len(kept), bool)
    np.not_equal(kept[1:], kept[:-1] + 1, out=starts[1:])
    return frames, np.flatnonzero(starts)


def regress(values: np.ndarray, pole: float = 0.0) -> np.ndarray:
    """Slopes of float32 (T, K) over ±2 frames, edges repeated. A pole integrates them: RASTA."""
    slopes = np.empty_like(values)
    _regress(values, np.float32(pole), slopes)
    return slopes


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


def _normalise(
    values: np.ndarray,
    speech: np.ndarray,
    kept: np.ndarray,
    shaping: PostProcessing,
    out: np.ndarray,
    column: int,
) -> None:
    if shaping.normalise == "warp":
        warp(values, speech, kept, min(shaping.span or WARP_SPAN, len(speech)), out, column)
    else:
        span = 0 if shaping.normalise == "none" else min(shaping.span or len(speech), len(speech))
        standardise(values, speech, kept, span, shaping.normalise == "variance", out, column)


@kernel
def _regress(values: np.ndarray, pole: np.float32, out: np.ndarray) -> None:
    last = len(values) - 1
    for t in range(len(values)):
        before, after = t - (t > 0), t + (t < last)
        earlier, later = before - (before > 0), after + (after < last)
        for k in range(values.shape[1]):
            near, far = values[after, k] - values[before, k], values[later, k] - values[earlier, k]
            out[t, k] = (near + far + far) * np.float32(0.1)
        if pole > 0 and t > 0:
            for k in range(values.shape[1]):
                out[t, k] += pole * out[before, k]
