"""What kinds of recording a calibration speaks for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

Quality = Mapping[str, float]  # by the names of `quality_measures`

NARROWEST = 0.55  # of the usual bandwidth. Telephone speech has just under half of a wide band
FIT_DEVIATIONS = 4.5  # within which a recording's fit to the background model is usual
ALIKE_DEVIATIONS, ALIKE_BAND = 2.5, 0.75
TELEPHONE_BAND = 3400  # Hz


@dataclass(frozen=True)
class Coverage:
    """None stands for a measure that the system does not have."""

    least_band: float | None = None  # Hz
    least_fit: float | None = None
    fit_deviation: float | None = None

    @classmethod
    def of(cls, recordings: Sequence[Quality]) -> Self:
        bands, fits = (_values(recordings, name) for name in ("band", "fit"))
        least_band = None
        if bands:
            least_band = float(min(NARROWEST * np.median(bands), 0.9 * np.percentile(bands, 5)))
        if not fits:
            return cls(least_band)
        deviation = float(np.std(fits))
        return cls(least_band, float(np.mean(fits)) - FIT_DEVIATIONS * deviation, deviation)

    @property
    def has_telephones(self) -> bool:
        return (self.least_band or 0) < TELEPHONE_BAND

    def fault(self, quality: Quality) -> str | None:
        """Says how a recording lies outside, if it does."""
        if self.least_band and quality.get("band", np.inf) < self.least_band:
            return (
                f"holds nothing above {quality['band']:,.0f} Hz, and the calibration covers only "
                f"audio that reaches {self.least_band:,.0f} Hz"
            )
        if self.least_fit is not None and quality.get("fit", np.inf) < self.least_fit:
            return "has more noise, echo or distortion than the calibration covers"
        return None

    def is_like(self, quality: Quality, others: Sequence[Quality]) -> bool:
        """Whether it could be from the line that most of the others are from."""
        bands, fits = (_values(others, name) for name in ("band", "fit"))
        if bands and "band" in quality and quality["band"] < ALIKE_BAND * np.median(bands):
            return False
        if fits and "fit" in quality and self.fit_deviation:
            usual, deviation = np.median(fits), self.fit_deviation
            return bool(abs(quality["fit"] - usual) <= ALIKE_DEVIATIONS * deviation)
        return True


def _values(recordings: Sequence[Quality], name: str) -> list[float]:
    return [each[name] for each in recordings if name in each]
