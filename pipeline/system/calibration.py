"""`calibration.json`: from a score to a bounded likelihood ratio, and to a decision."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np

from ...cluster.errors import InputError
from ...kernels.evaluation.calibration import LengthEffects, Line, validated_ratios
from ...kernels.evaluation.limits import operating_points, ratio_bounds, worth
from ...kernels.evaluation.metrics import Costs, ErrorCurve, cllr
from ...stages.scoring.trials import ScoredTrials
from .allowance import Allowance
from .coverage import Coverage, Quality
from .files import changing, replace_file, unless_damaged

CALIBRATION = "calibration.json"
USUAL_RATE = 0.01
FEWEST_SPEAKERS = 4  # with target trials: two are left out at a time, and two must be left
MORE_DATA = "Calibrate on more speakers (`segvox calibrate`)"

Origin = Literal["held-out background speakers", "your own recordings"]


class Sample(NamedTuple):
    """The measures of some of the calibration's recordings."""

    seconds: Sequence[float]  # of speech
    qualities: Sequence[Quality]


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

    @classmethod
    def fitted(cls, system: str, origin: Origin, every: ScoredTrials, sample: Sample) -> Self:
        """Fits it to the matched trials. The others show how strangers of any kind score."""
        trials = every[every.matched]
        is_target, ratios = trials.is_target, _validated(trials)
        line = Line.fitted(trials.scores, trials.speakers, trials.seconds)
        n_counted = worth(trials.speakers[:, ~is_target])
        bounds = ratio_bounds(*_by_kind(ratios, trials), n_counted)
        if line.weight <= 0 or cllr(*_by_kind(ratios.clip(*bounds), trials)) >= 1:
            raise InputError(
                "the system does not tell these speakers apart: its ratios would be worse than "
                "saying nothing. Check their labels, or give more speakers."
            )
        standard = line.standardised(trials.scores, trials.seconds)
        curve = ErrorCurve.of(*_by_kind(line(trials.scores, trials.seconds), trials))
        short, usual = np.percentile(sample.seconds, [5, 50]).round(2).tolist()
        return cls(
            system,
            origin,
            speakers=len(np.unique(trials.speakers)),
            targets=int(is_target.sum()),
            nontargets=int((~is_target).sum()),
            speech_seconds=(short, usual),
            bounds=bounds,
            cllr=cllr(*_by_kind(ratios.clip(*bounds), trials)),
            min_cllr=curve.min_cllr(),
            eer=curve.eer(),
            points=operating_points(*_by_kind(standard, trials), n_counted).tolist(),
            is_of_raw_scores=True,
            unrelated=_unrelated(line, every),
            coverage=Coverage.of(sample.qualities),
            **vars(line),
        )

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        if not (file := folder / CALIBRATION).exists():
            return None
        makers = dict.fromkeys(("bounds", "speech_seconds", "unrelated"), tuple) | {
            "lengths": LengthEffects.of,
            "coverage": lambda fields: Coverage(**fields),
            "allowance": Allowance.of,
        }
        with unless_damaged(file, "Run `segvox calibrate` again, or copy the file again."):
            fields = json.loads(file.read_bytes())
            return cls(
                **fields | {k: make(fields[k]) for k, make in makers.items() if fields.get(k)}
            )

    def write(self, folder: Path) -> None:
        with changing(folder):
            replace_file(folder / CALIBRATION, json.dumps(asdict(self)).encode())

    @property
    def line(self) -> Line:
        return Line(self.weight, self.offset, self.lengths, self.shortness)

    def standardised(self, raw: np.ndarray, final: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """Gives trials' standard scores, from their scores before and after `calibrate`."""
        return self.line.standardised(raw if self.is_of_raw_scores else final, seconds)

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


def _validated(trials: ScoredTrials) -> np.ndarray:
    """Each trial's ratio, by a fit that saw neither of its speakers."""
    if (n_having := len(np.unique(trials.speakers[0, trials.is_target]))) < FEWEST_SPEAKERS:
        raise InputError(
            f"calibration takes at least {FEWEST_SPEAKERS} speakers with recordings from two "
            f"sessions each, and there are {n_having}."
        )
    try:
        return validated_ratios(trials.scores, trials.speakers, trials.seconds)
    except ValueError:
        raise InputError(
            "calibration takes more speakers: too few of these meet in a trial."
        ) from None


def _by_kind(values: np.ndarray, trials: ScoredTrials) -> tuple[np.ndarray, np.ndarray]:
    return values[trials.is_target], values[~trials.is_target]


def _unrelated(line: Line, trials: ScoredTrials) -> tuple[float, float]:
    """The mean and deviation of standard scores, if half of the strangers are of the same sex."""
    strangers = trials[~trials.is_target]
    standard = line.standardised(strangers.scores, strangers.seconds)
    weights = 1 / np.bincount(strangers.matched)[strangers.matched.astype(int)]
    mean = np.average(standard, weights=weights)
    return float(mean), math.sqrt(np.average((standard - mean) ** 2, weights=weights)) or 1.0


def percent(rate: float) -> str:
    return f"{100 * rate:.3g}%"
