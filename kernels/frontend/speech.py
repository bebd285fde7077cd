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
    if marked is not None:
        return np.flatnonzero(marked)[find_speech(energy[marked], rule)]
    if rule == "none" or not len(energy):
        return np.arange(len(energy))
    ordered = np.sort(energy)
    margin = round(0.05 * (len(energy) - 1))
    floor, peak = float(ordered[margin]), float(ordered[-1 - margin])
    if peak - floor < STEADY_RANGE:
        # Speech, if there is any, fills under a twentieth of the recording.
        standing_out = ordered[ordered > peak + STEADY_RANGE]
        if not len(standing_out):
            return np.arange(0)
        peak = float(standing_out[round(0.95 * (len(standing_out) - 1))])
    threshold = max(peak - BELOW_PEAK, 0.0)  # digital silence has a log energy of 0
    if rule in SHARE_OF_RANGE:
        threshold = max(threshold, floor + SHARE_OF_RANGE[rule] * (peak - floor))
    return np.flatnonzero(energy > threshold)
