"""`calibration.json`: from a score to a bounded likelihood ratio, and to a decision."""

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np

from ...cluster.errors import InputError
from ...kernels.evaluation.fusion import Fusion, fit_fusion, speaker_folds
from ...kernels.evaluation.limits import operating_points, ratio_bounds, worth
from ...kernels.evaluation.metrics import Costs, ErrorCurve, cllr
from .files import changing, replace_file, unless_damaged

CALIBRATION = "calibration.json"
USUAL_RATE = 0.01
FOLDS = 5
FEWEST_SPEAKERS = 4  # with target trials: two are left out at a time, and two must be left
MORE_DATA = "Calibrate on more speakers (`segvox calibrate`)"

Origin = Literal["held-out background speakers", "your own recordings"]


@dataclass(frozen=True)
class Rule:
    """A score above `threshold` is accepted."""

    threshold: float
    false_alarms: float | None = None  # the rate aimed at, for the whole question
    misses: float | None = None  # the rate among the calibration's trials
    costs: Costs | None = None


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
    points: list[list[float]]  # see `operating_points`

    @classmethod
    def fitted(
        cls,
        system: str,
        origin: Origin,
        scores: np.ndarray,
        speakers: np.ndarray,
        seconds: list[float],
    ) -> Self:
        """`speakers` (2, trials) numbers each trial's two."""
        is_target = speakers[0] == speakers[1]
        ratios, fusion = _validated(scores, speakers), fit_fusion(scores[:, None], is_target)
        if fusion.weights[0] <= 0:
            raise InputError("the system does not tell these speakers apart. Check their labels.")
        n_counted = worth(speakers[:, ~is_target])
        bounds = ratio_bounds(ratios[is_target], ratios[~is_target], n_counted)
        curve = ErrorCurve.of(scores[is_target], scores[~is_target])
        short, usual = np.percentile(seconds, [5, 50]).round(2).tolist()
        return cls(
            system,
            origin,
            speakers=len(np.unique(speakers)),
            targets=int(is_target.sum()),
            nontargets=int((~is_target).sum()),
            speech_seconds=(short, usual),
            weight=float(fusion.weights[0]),
            offset=fusion.offset,
            bounds=bounds,
            cllr=cllr(ratios[is_target].clip(*bounds), ratios[~is_target].clip(*bounds)),
            min_cllr=curve.min_cllr(),
            eer=curve.eer(),
            points=operating_points(scores[is_target], scores[~is_target], n_counted).tolist(),
        )

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        if not (file := folder / CALIBRATION).exists():
            return None
        with unless_damaged(file, "Run `segvox calibrate` again, or copy the file again."):
            fields = json.loads(file.read_bytes())
            return cls(
                **fields | {name: tuple(fields[name]) for name in ("bounds", "speech_seconds")}
            )

    def write(self, folder: Path) -> None:
        with changing(folder):
            replace_file(folder / CALIBRATION, json.dumps(asdict(self)).encode())

    def log_ratio(self, score: float) -> tuple[float, bool]:
        """The natural log of the likelihood ratio, and whether a bound has cut it short."""
        free, (low, high) = self.weight * score + self.offset, self.bounds
        return min(max(free, low), high), not low <= free <= high

    def at_rate(self, rate: float | None, n_speakers: int) -> Rule:
        """For that rate of accepting a stranger as any of so many. By default 1%, or else the
        lowest rate that the trials show, and no acceptance of a ratio under 1.
        """
        lowest = -self.offset / self.weight if rate is None else -math.inf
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
        return Rule(threshold, rate, misses) if threshold >= lowest else Rule(lowest, rate)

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
        return Rule((needed - self.offset) / self.weight, costs=costs)


def _validated(scores: np.ndarray, speakers: np.ndarray) -> np.ndarray:
    """Each trial's ratio, by a fit that saw neither of its speakers."""
    is_target = speakers[0] == speakers[1]
    having = np.unique(speakers[0, is_target])
    if len(having) < FEWEST_SPEAKERS:
        raise InputError(
            f"calibration takes at least {FEWEST_SPEAKERS} speakers with recordings from two "
            f"sessions each, and there are {len(having)}."
        )
    # Those with target trials come first, so that each fold has its share of them.
    places = np.argsort(np.argsort(~np.isin(np.arange(speakers.max() + 1), having), kind="stable"))
    ratios = np.empty(len(scores))
    for fitted, applied in speaker_folds(places[speakers], FOLDS):
        fusion = _fit(scores[fitted], is_target[fitted])
        ratios[applied] = fusion(scores[applied, None])
    return ratios


def _fit(scores: np.ndarray, is_target: np.ndarray) -> Fusion:
    if is_target.all():
        raise InputError("calibration takes more speakers: too few of these meet in a trial.")
    return fit_fusion(scores[:, None], is_target)


def percent(rate: float) -> str:
    return f"{100 * rate:.3g}%"
