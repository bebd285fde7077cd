"""Voice activity detection (VAD) by frame energy, which tells speech from pauses."""

import math
from typing import Literal

import numpy as np

SpeechRule = Literal["detector", "both", "peak", "none"]

DECIBEL = math.log(10) / 10  # in natural logs of energy
BELOW_PEAK = 30 * DECIBEL
SHARE_OF_RANGE = {"both": 0.3, "detector": 0.4}  # chosen on telephone speech
STEADY_RANGE = 3 * DECIBEL  # hum, hiss and tones vary by less; speech as loud as its noise, by more


def find_speech(
    energy: np.ndarray, rule: SpeechRule, marked: np.ndarray | None = None
) -> np.ndarray:
    """The indices of the frames that are speech, from each frame's log energy.

    With floor and peak the 5th and 95th percentiles, "peak" takes what is within 30 dB of the
    peak. "both" also wants it 0.3 of the way up from the floor, and "detector", which is for the
    stretches that the detector found, 0.4. A steady signal has no speech. Given a mask of `marked`
    frames, it looks at those alone.
    """
    if rule == "none":
        return np.arange(len(energy)) if marked is None else np.flatnonzero(marked)
    ordered = energy.copy() if marked is None else energy[marked]
    ordered.sort()
    is_speech = energy > _threshold(ordered, rule)
    if marked is not None:
        is_speech &= marked
    return is_speech.nonzero()[0]


def _threshold(ordered: np.ndarray, rule: SpeechRule) -> float:
    """The log energy that speech exceeds, from those of the frames in ascending order."""
    if not len(ordered):
        return math.inf
    margin = round(0.05 * (len(ordered) - 1))
    floor, peak = ordered.item(margin), ordered.item(-1 - margin)
    if peak - floor < STEADY_RANGE:
        # Speech, if there is any, fills under a twentieth of the recording.
        standing_out = ordered[ordered > peak + STEADY_RANGE]
        if not len(standing_out):
            return math.inf
        peak = standing_out.item(round(0.95 * (len(standing_out) - 1)))
    threshold = max(peak - BELOW_PEAK, 0.0)  # digital silence has a log energy of 0
    if rule in SHARE_OF_RANGE:
        threshold = max(threshold, floor + SHARE_OF_RANGE[rule] * (peak - floor))
    return threshold
