"""`calibration.json`: from a score to a bounded likelihood ratio, and to a decision.

It also says what recordings it covers, and what to allow for a channel that both sides share.
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from ...cluster.errors import InputError
from ...kernels.evaluation.calibration import LengthEffects, Line
from ...kernels.evaluation.fusion import Fusion
from ...kernels.evaluation.metrics import Costs
from .loading import Manifest, stamp_of, unless_damaged
from .writing import changing, replace_file

CALIBRATION = "calibration.json"
USUAL_RATE = 0.01
MORE_DATA = "Calibrate on more speakers (`segvox calibrate`)"
CALIBRATE = "Run `segvox calibrate` on recordings of your own."
LENIENCE = 1.5  # times the rate of false alarms that is asked for, over the simulated channels
ALIKE_DEVIATIONS, ALIKE_BAND = 2.5, 0.75

Quality = Mapping[str, float]  # by the names of `quality_measures`
Origin = Literal["held-out background speakers", "your own recordings"]


@dataclass(frozen=True)
class Rule:
    """A trial is accepted if its standard score and its log ratio are above these."""

    threshold: float | None
    false_alarms: float | None = None  # the rate aimed at, for the whole question
    misses: float | None = None  # the rate among the calibration's trials
    costs: Costs | None = None
    least_log_ratio: float | None = None
    speakers: int = 1  # among whom the question is

    def accepts(self, standard: float, log_ratio: float) -> bool:
        if self.threshold is not None and standard <= self.threshold:
            return False
        return self.least_log_ratio is None or log_ratio > self.least_log_ratio


@dataclass(frozen=True)
class Coverage:
    """The recordings that a calibration speaks for. None is a measure that the system lacks."""

    least_band: float | None = None  # Hz
    least_fit: float | None = None
    fit_deviation: float | None = None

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
        bands, fits = bands_and_fits(others)
        if bands and "band" in quality and quality["band"] < ALIKE_BAND * np.median(bands):
            return False
        if fits and "fit" in quality and self.fit_deviation:
            usual, deviation = np.median(fits), self.fit_deviation
            return bool(abs(quality["fit"] - usual) <= ALIKE_DEVIATIONS * deviation)
        return True


@dataclass(frozen=True)
class Allowance:
    """A likelihood ratio against strangers who share the speaker's channel.

    It adds the score and its `similarities`, each in deviations from those of such strangers.
    Their weights are equal, since fitted ones follow the few strongest channels.
    """

    measures: tuple[LengthEffects, ...]
    weights: tuple[float, ...]
    offset: float
    points: list[list[float]]  # see `operating_points`

    @classmethod
    def of(cls, fields: Mapping[str, Any]) -> Self:
        measures = tuple(map(LengthEffects.of, fields["measures"]))
        return cls(measures, tuple(fields["weights"]), fields["offset"], fields["points"])

    def log_ratios(self, scores: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """`scores` is (measures, trials)."""
        fusion = Fusion(np.array(self.weights), self.offset)
        return fusion(standard_measures(self.measures, scores, seconds))

    def threshold(self, rate: float) -> float:
        """For a rate of false alarms, or for the lowest that the trials show."""
        shown = [point for point in self.points if point[0] <= LENIENCE * rate]
        return (shown or self.points[:1])[-1][1]


@dataclass(frozen=True)
class Calibration:
    system: str  # the hash of the system that it is for
    origin: Origin
    speakers: int
    targets: int
    nontargets: int
    speech_seconds: tuple[float, float]  # in its recordings: the 5th percentile and the median
    weight: float
    offset: float
    bounds: tuple[float, float]
    # Of ratios from fits that left out each trial's speakers.
    cllr: float
    min_cllr: float
    eer: float
    points: list[list[float]]  # see `operating_points`, which are of standard scores
    # What follows is lacking in the calibrations of the first release.
    lengths: LengthEffects | None = None
    shortness: float = 0.0
    is_of_raw_scores: bool = False  # whether it replaces the recipe's `calibrate`, or follows it
    unrelated: tuple[float, float] | None = None  # strangers' standard scores: mean and deviation
    coverage: Coverage | None = None
    allowance: Allowance | None = None

    @staticmethod
    def read(manifest: Manifest) -> "Calibration | None":
        """Gives a system's calibration as it is on disk now, if it has one."""
        if not (stamp := stamp_of(file := manifest.folder / CALIBRATION)):
            return None
        if (found := _parsed(file, stamp)).system != manifest.digest:
            raise InputError(f"{file} is another system's. {CALIBRATE}")
        return found

    def write(self, folder: Path) -> None:
        with changing(folder):
            replace_file(folder / CALIBRATION, json.dumps(asdict(self)).encode())

    @property
    def line(self) -> Line:
        return Line(self.weight, self.offset, self.lengths, self.shortness)

    def log_ratio(self, standard: float, seconds: np.ndarray) -> tuple[float, bool]:
        """The natural log of the likelihood ratio, and whether a bound has cut it short."""
        (free,) = self.line.of_standard(np.array([standard]), seconds[:, None]).tolist()
        low, high = self.bounds
        return min(max(free, low), high), not low <= free <= high

    def at_rate(self, rate: float | None, n_speakers: int) -> Rule:
        """For that rate of accepting a stranger as any of so many. By default 1%, or else the
        lowest rate that the trials show, and no acceptance of a ratio under 1.
        """
        least_log_ratio = 0.0 if rate is None else None
        least = min(self.points[0][0] * n_speakers, 1.0)
        if rate is None:
            rate = max(USUAL_RATE, least)
        elif not 0 < rate < 1:
            raise InputError(f"a false-alarm rate lies between 0 and 1, unlike {rate:g}. Write 1%.")
        elif rate < least:
            among = f" among {n_speakers:,} speakers" if n_speakers > 1 else ""
            raise InputError(
                f"the calibration's {self.nontargets:,} non-target trials of {self.speakers:,} "
                f"speakers cannot show a false-alarm rate of {percent(rate)}{among}, only rates "
                f"over {percent(least)}. {MORE_DATA}."
            )
        shown = [point for point in self.points if point[0] * n_speakers <= rate]
        _, threshold, misses = shown[-1] if shown else self.points[0]
        return Rule(threshold, rate, misses, None, least_log_ratio, n_speakers)

    def at_costs(self, costs: Costs, n_speakers: int) -> Rule:
        """The prior is that of its being any of the speakers, who share it equally."""
        if len(costs.priors) > 1:
            raise InputError("a decision takes one prior, and these costs have several: 10,1,0.01.")
        needed, (low, high) = float(costs.thresholds[0]) + math.log(n_speakers), self.bounds
        if not low < needed < high:
            raise InputError(
                f"these costs turn on a likelihood ratio of {math.exp(needed):.3g}, and the "
                f"calibration supports only {math.exp(low):.3g} to {math.exp(high):.3g}, so no "
                f"recording could change the decision. {MORE_DATA}."
            )
        return Rule(None, costs=costs, least_log_ratio=needed, speakers=n_speakers)


@lru_cache(32)
def _parsed(file: Path, stamp: tuple[int, ...]) -> Calibration:
    makers = dict.fromkeys(("bounds", "speech_seconds", "unrelated"), tuple) | {
        "lengths": LengthEffects.of,
        "coverage": lambda fields: Coverage(**fields),
        "allowance": Allowance.of,
    }
    with unless_damaged(file, "Run `segvox calibrate` again, or copy the file again."):
        fields = json.loads(file.read_bytes())
        made = {name: make(fields[name]) for name, make in makers.items() if fields.get(name)}
        return Calibration(**fields | made)


def bands_and_fits(recordings: Sequence[Quality]) -> list[list[float]]:
    return [[each[name] for each in recordings if name in each] for name in ("band", "fit")]


def standard_measures(
    measures: tuple[LengthEffects, ...], scores: np.ndarray, seconds: np.ndarray
) -> np.ndarray:
    own = zip(measures, scores, strict=True)
    return np.column_stack([measure.standardised(values, seconds) for measure, values in own])


def percent(rate: float) -> str:
    return f"{100 * rate:.3g}%"
