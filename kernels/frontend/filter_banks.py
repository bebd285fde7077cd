"""Log mel filter banks (fbank), by Kaldi's definitions or with librosa's filters."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from .analysis import Analysis

KALDI_FLOOR = np.finfo(np.float32).eps
POVEY_POWER = 0.85
# Slaney's mel scale, which librosa uses, is linear up to 1 kHz and logarithmic above.
SLANEY_BREAK, SLANEY_HERTZ_A_MEL, SLANEY_LOG_STEP = 1000.0, 200 / 3, np.log(6.4) / 27


@dataclass(frozen=True)
class FilterBank(Analysis):
    """An analysis that stops before the cosine transform: each filter's log output is a column."""

    rate: int = 16000
    filters: int = 80
    low: float = 20.0
    high: float | None = None  # Hz; None is half the rate
    lifter: int = 0
    taper: Literal["povey", "hamming", "hann"] = "povey"
    scale: Literal["kaldi", "librosa"] = "kaldi"

    def __post_init__(self) -> None:
        object.__setattr__(self, "cepstra", self.filters - 1)  # as many columns as c0..cN have
        super().__post_init__()

    @property
    def band(self) -> tuple[float, float]:
        return self.low, self.rate / 2 if self.high is None else self.high

    def window_weights(self) -> np.ndarray:
        if self.taper == "hamming":
            return super().window_weights()
        return np.hanning(self.window_samples) ** (POVEY_POWER if self.taper == "povey" else 1)

    def triangles(self) -> np.ndarray:
        hertz = np.arange(self.transform_size // 2) * self.rate / self.transform_size
        if self.scale == "kaldi":
            distances = self.filter_position(hertz) - np.arange(1, self.filters + 1)[:, None]
            return np.maximum(0, 1 - abs(distances))
        low, high = map(_slaney_mel, self.band)
        edges = _slaney_hertz(np.linspace(low, high, self.filters + 2))
        corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
        # Each is straight in hertz, and has an area of 1.
        return np.array([np.interp(hertz, at, [0, 2 / (at[2] - at[0]), 0]) for at in corners])


def _slaney_mel(hertz: float) -> float:
    above = np.log(max(hertz, SLANEY_BREAK) / SLANEY_BREAK) / SLANEY_LOG_STEP
    return min(hertz, SLANEY_BREAK) / SLANEY_HERTZ_A_MEL + above


def _slaney_hertz(mels: np.ndarray) -> np.ndarray:
    above = mels - SLANEY_BREAK / SLANEY_HERTZ_A_MEL
    return np.where(
        above < 0, mels * SLANEY_HERTZ_A_MEL, SLANEY_BREAK * np.exp(SLANEY_LOG_STEP * above)
    )
