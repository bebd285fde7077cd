"""The settings of cepstral analysis, and the tables that follow from them, by HTK's definitions."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from .choices import check_choices

FULL_SCALE = 32768  # HTK takes samples as 16-bit integers


@dataclass(frozen=True)
class Analysis:
    """How samples become cepstra. Filters, band and spectrum do not apply to "lpcc"."""

    kind: Literal["mfcc", "lfcc", "lpcc"] = "mfcc"
    rate: int = 8000  # Hz
    window: float = 25.0  # ms
    shift: float = 10.0  # ms
    filters: int = 30
    low: float = 100.0  # Hz
    high: float | None = None  # Hz; None is 95% of half the rate
    cepstra: int = 19  # N, of c0..cN
    order: int | None = None  # of linear prediction; None is N
    preemphasis: float = 0.97
    lifter: int = 22  # 0 is none
    spectrum: Literal["power", "magnitude"] = "power"
    remove_offset: bool = True  # each frame's mean, which would hide the pauses (HTK's ZMEANSOURCE)

    def __post_init__(self) -> None:
        check_choices(self)
        if not 0 <= self.preemphasis <= 1:
            raise ValueError(f"preemphasis is {self.preemphasis}: it must be from 0 to 1")
        if self.shift_samples < 1 or self.window_samples < 8:
            raise ValueError(
                f"at {self.rate} Hz, a window of {self.window} ms every {self.shift} ms has too "
                "few samples: both are in milliseconds"
            )
        if self.cepstra < 1:
            raise ValueError(f"cepstra is {self.cepstra}: ask for at least 1")
        if not self.lifter_weights().all():
            raise ValueError(f"a lifter of {self.lifter} erases a cepstrum: use 0 or 22")
        if self.kind != "lpcc":
            self._check_filters()
        elif not 0 < self.prediction_order < self.window_samples:
            raise ValueError(
                f"the order of prediction is {self.prediction_order}: it must be from 1 to "
                f"{self.window_samples - 1}, one less than the window's samples"
            )

    def _check_filters(self) -> None:
        if not 0 <= self.band[0] < self.band[1] <= self.rate / 2:
            raise ValueError(
                f"the band is {self.band[0]:g} to {self.band[1]:g} Hz: low must be under high, "
                f"and both from 0 to {self.rate / 2:g} Hz, half the rate"
            )
        if self.cepstra >= self.filters:
            raise ValueError(
                f"{self.filters} filters give at most {self.filters - 1} cepstra beside c0, "
                f"not {self.cepstra}: use more filters or fewer cepstra"
            )
        if not self.triangles().any(axis=1).all():
            raise ValueError(
                f"some of the {self.filters} filters fall between the spectrum's bins: "
                "use fewer filters, a wider band or a longer window"
            )

    @property
    def window_samples(self) -> int:
        return int(self.rate * self.window / 1000 + 1e-6)

    @property
    def shift_samples(self) -> int:
        return int(self.rate * self.shift / 1000 + 1e-6)

    @property
    def transform_size(self) -> int:
        return 1 << (self.window_samples - 1).bit_length()

    @property
    def prediction_order(self) -> int:
        return self.cepstra if self.order is None else self.order

    @property
    def band(self) -> tuple[float, float]:
        return self.low, self.rate * 19 / 40 if self.high is None else self.high

    def n_frames(self, n_samples: int) -> int:
        return max(0, 1 + (n_samples - self.window_samples) // self.shift_samples)

    def window_weights(self) -> np.ndarray:
        return np.hamming(self.window_samples)

    def triangles(self) -> np.ndarray:
        """(filters, K/2): each filter's weights on the bins of a transform of K points."""
        bins, spacing = np.arange(self.transform_size // 2), self.rate / self.transform_size
        low, high = (edge / spacing for edge in self.band)
        used = (bins >= int(low + 1.5)) & (bins <= int(high - 0.5))
        distances = self.filter_position(bins * spacing) - np.arange(1, self.filters + 1)[:, None]
        return used * np.maximum(0, 1 - abs(distances))

    def filter_position(self, hertz: np.ndarray) -> np.ndarray:
        """Frequency on the scale on which filter j, counted from 1, peaks at j."""
        warp = (lambda f: np.log1p(f / 700)) if self.kind == "mfcc" else (lambda f: f)
        low, high = (warp(edge) for edge in self.band)
        return (warp(hertz) - low) / (high - low) * (self.filters + 1)

    def cosines(self, positions: np.ndarray) -> np.ndarray:
        """(N + 1, positions): HTK's cosine transform, at whole or fractional filter positions."""
        angles = np.outer(np.arange(self.cepstra + 1), positions - 0.5) * math.pi / self.filters
        return math.sqrt(2 / self.filters) * np.cos(angles)

    def lifter_weights(self) -> np.ndarray:
        """(N + 1,)"""
        angles = np.arange(self.cepstra + 1) * math.pi / (self.lifter or 1)
        return 1 + self.lifter / 2 * np.sin(angles)
