"""From systems' scores and the trials' labels to results, intervals and comparisons."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd

from ...cluster.errors import InputError
from ...kernels.evaluation.bootstrap import Replicates, interval, p_value, resample
from ...kernels.evaluation.equalised import equalised
from ...kernels.evaluation.limits import unseen_error_rate
from ...kernels.evaluation.metrics import COSTS, Costs, ErrorCurve, actual_dcf, cllr
from ...stages.corpus import Corpus, write_table
from ...stages.corpus.speakers import TrialSpeakers, find_speakers
from ...stages.data.system_scores import scores_where
from .costs import PARTITIONS
from .subsets import partitions, subsets

ALL = "all"
FEWEST_SPEAKERS = 5  # with target trials; a bootstrap of fewer says nothing
CURVE_POINTS = 400
MOST_IN_ALL_PAIRS = 100  # systems; among more, each is compared with the leaders alone
LEADERS = 10
SWEPT = "swept."  # before the column of a sweep whose name results.tsv has already


@dataclass(frozen=True)
class Result:
    """A row of results.tsv. NaN stands for what these trials cannot tell."""

    system: str
    subset: str
    trials: int
    unscored: int
    targets: int = 0  # among the scored trials, as is all that follows
    nontargets: int = 0
    speakers: int = 0  # with target trials
    eer_percent: float = math.nan  # interpolated
    eer_low: float = math.nan
    eer_high: float = math.nan
    eer_rocch_percent: float = math.nan
    min_dcf: float = math.nan
    min_dcf_low: float = math.nan
    min_dcf_high: float = math.nan
    min_dcf_unnormalised: float = math.nan
    best_threshold: float = math.nan  # where the cost is least, at the first prior
    misses_percent: float = math.nan
    false_alarms_percent: float = math.nan
    actual_dcf: float = math.nan
    cllr: float = math.nan
    min_cllr: float = math.nan
    equalised_eer_percent: float = math.nan  # with every partition of the trials counting equally
    equalised_min_dcf: float = math.nan
    equalised_actual_dcf: float = math.nan


@dataclass(frozen=True)
class PairedTest:
    """A row of comparisons.tsv: `system` minus `against`, on the trials that all systems scored."""

    system: str
    against: str
    metric: str
    trials: int
    difference: float
    low: float
    high: float
    p_value: float
    differs: bool


@dataclass(frozen=True)
class Assessment:
    """All that is measured of some systems on one list of trials.

    `overall` has each system's row of results.tsv by name, `splits` has the rows for subsets of the
    trials, and `comparisons` has the rows of comparisons.tsv.
    """

    scores: Mapping[str, np.ndarray]
    trials: pd.DataFrame
    costs: Costs
    speakers: TrialSpeakers | None  # None if the trials are blind
    overall: dict[str, Result]  # in the order given
    splits: list[Result]
    comparisons: list[PairedTest]
    curves: dict[str, ErrorCurve]  # thinned for drawing; only of systems that have error rates
    equalised_by: Sequence[str] = ()  # the columns that make the partitions
    result: str | None = None  # in a run, the system whose scores are in scores.tsv

    @property
    def ranked(self) -> list[Result]:
        """The overall results, best first."""
        return _ranked(self.overall)

    @property
    def featured(self) -> list[str]:
        """The systems' names: the run's result, and then the others, best first."""
        return sorted((each.system for each in self.ranked), key=lambda name: name != self.result)


@dataclass(frozen=True)
class _Measured:
    result: Result
    curve: ErrorCurve | None = None
    replicates: Replicates | None = None


def assess(
    scores: Mapping[str, np.ndarray],
    trials: pd.DataFrame,
    corpus: Corpus | None = None,
    *,
    costs: Costs = COSTS["sre08"],
    by: Sequence[str] | None = None,
) -> Assessment:
    """Assesses each system's scores, which are in trial order with NaN for a trial without one.

    `by` names the columns to split results by: see `subsets`.
    """
    for name in scores:  # each is looked up when it is needed, since it may lie in a file
        if scores[name].shape != (len(trials),) or np.isinf(scores[name]).any():
            raise InputError(f"{name} needs a finite score or NaN for each of {len(trials)} trials")
    if "target" not in trials:
        counts = {n: Result(n, ALL, len(s), int(np.isnan(s).sum())) for n, s in scores.items()}
        return Assessment(scores, trials, costs, None, counts, [], [], {})
    is_target, speakers = trials["target"].to_numpy(), find_speakers(trials, corpus)
    partition_of, equalised_by = None, []
    if costs in PARTITIONS:
        partition_of, equalised_by = partitions(trials, corpus, PARTITIONS[costs])

    def measure(subset: str, chosen: np.ndarray | slice) -> dict[str, _Measured]:
        parts = partition_of[chosen] if partition_of is not None and equalised_by else None
        key = is_target[chosen], speakers.of_trials[:, chosen], parts
        return {name: _measure(name, subset, scores[name][chosen], *key, costs) for name in scores}

    whole = paired = measure(ALL, slice(None))
    overall = {name: measured.result for name, measured in whole.items()}
    curves = {name: measured.curve for name, measured in whole.items() if measured.curve}
    if len(curves) > 1 and any(overall[name].unscored for name in curves):
        is_common = ~reduce(np.logical_or, (np.isnan(scores[name]) for name in curves))
        n_left_out = len(trials) - np.count_nonzero(is_common)
        if any(overall[name].unscored != n_left_out for name in curves):
            paired = measure(ALL, is_common)
    comparisons = list(_compare([paired[result.system] for result in _ranked(overall)]))
    splits = [
        measured.result
        for subset, positions in subsets(trials, corpus, by)
        for measured in measure(subset, positions).values()
    ]
    return Assessment(
        scores, trials, costs, speakers, overall, splits, comparisons, curves, equalised_by
    )


def write_assessment(
    assessment: Assessment, folder: Path, swept: Mapping[str, Mapping[str, str]] | None = None
) -> None:
    """Writes results.tsv, and comparisons.tsv if there is anything to compare.

    `swept` has each system's values of the swept settings, which become the last columns.
    """
    results, swept = [*assessment.overall.values(), *assessment.splits], swept or {}
    frame, taken = pd.DataFrame(map(vars, results)), {field.name for field in fields(Result)}
    for setting in dict.fromkeys(name for settings in swept.values() for name in settings):
        column = f"{SWEPT}{setting}" if setting.casefold() in taken else setting
        frame[column] = [swept[result.system].get(setting, "") for result in results]
    write_table(folder / "results.tsv", frame)
    if assessment.comparisons:
        frame = pd.DataFrame(map(vars, assessment.comparisons))
        write_table(folder / "comparisons.tsv", frame, float_format="%.6g")


def _measure(
    system: str,
    subset: str,
    scores: np.ndarray,
    is_target: np.ndarray,
    speakers: np.ndarray,
    partition_of: np.ndarray | None,
    costs: Costs,
) -> _Measured:
    metrics = {} if partition_of is None else _equalised(scores, is_target, partition_of, costs)
    is_scored = ~np.isnan(scores)
    of_targets = np.flatnonzero(is_scored & is_target)
    n_speakers = len(np.unique(speakers[0, of_targets]))
    n_scored, n_targets = int(np.count_nonzero(is_scored)), len(of_targets)
    counts = [len(scores), len(scores) - n_scored, n_targets, n_scored - n_targets, n_speakers]
    if not 0 < n_targets < n_scored:
        return _Measured(Result(system, subset, *counts))
    is_scored[of_targets] = False
    curve, found = _metrics(scores[of_targets], scores_where(scores, is_scored), costs)
    metrics, replicates = metrics | found, None
    if n_speakers >= FEWEST_SPEAKERS:
        replicates = resample(scores, is_target, speakers, curve, costs)
        metrics["eer_low"], metrics["eer_high"] = interval(100 * replicates.eer)
        metrics["min_dcf_low"], metrics["min_dcf_high"] = interval(replicates.min_dcf)
        least = unseen_error_rate(speakers[:, of_targets])  # which no errors would not rule out
        metrics["eer_high"] = max(metrics["eer_high"], 100 * least)
        metrics["min_dcf_high"] = max(metrics["min_dcf_high"], least)
    drawn = curve[curve.spread_points(CURVE_POINTS)]
    return _Measured(Result(system, subset, *counts, **metrics), drawn, replicates)


def _equalised(
    scores: np.ndarray, is_target: np.ndarray, partition_of: np.ndarray, costs: Costs
) -> dict[str, float]:
    counted = ~np.isnan(scores) & (partition_of >= 0)
    if is_target[counted].all() or not is_target[counted].any():
        return {}
    found = equalised(scores[counted], is_target[counted], partition_of[counted], costs)
    return {
        "equalised_eer_percent": 100 * found.eer,
        "equalised_min_dcf": found.min_dcf,
        "equalised_actual_dcf": found.actual_dcf,
    }


def _metrics(
    targets: np.ndarray, nontargets: np.ndarray, costs: Costs
) -> tuple[ErrorCurve, dict[str, float]]:
    """Measures the two classes' scores, which it sorts in place to save a copy."""
    targets, nontargets = (own.astype(float, copy=False) for own in (targets, nontargets))
    as_ratios = {
        "actual_dcf": actual_dcf(targets, nontargets, costs),
        "cllr": cllr(targets, nontargets),
    }
    targets.sort()
    nontargets.sort()
    curve = ErrorCurve.of_sorted(targets, nontargets)
    hull = curve.hull()
    best = hull.best_points(costs)
    misses, false_alarms = hull.miss_rates[best], hull.false_alarm_rates[best]
    priors = np.array(costs.priors)
    paid = costs.miss * priors * misses + costs.false_alarm * (1 - priors) * false_alarms
    return curve, as_ratios | {
        "eer_percent": 100 * curve.eer(),
        "eer_rocch_percent": 100 * hull.eer(),
        "min_dcf": hull.min_dcf(costs),
        "min_dcf_unnormalised": float(paid.mean()),
        "best_threshold": float(hull.thresholds[best[0]]),
        "misses_percent": float(100 * misses[0]),
        "false_alarms_percent": float(100 * false_alarms[0]),
        "min_cllr": hull.min_cllr(),
    }


def _compare(ranked: Sequence[_Measured]) -> Iterator[PairedTest]:
    usable = [(each.result, each.replicates) for each in ranked if each.replicates]
    leaders = usable if len(usable) <= MOST_IN_ALL_PAIRS else usable[:LEADERS]
    pairs = ((one, other) for place, one in enumerate(leaders) for other in usable[place + 1 :])
    for (better, its), (worse, own) in pairs:
        for metric, draws in (
            ("eer_percent", 100 * (own.eer - its.eer)),
            ("min_dcf", own.min_dcf - its.min_dcf),
        ):
            difference, p = getattr(worse, metric) - getattr(better, metric), p_value(draws)
            pair = worse.system, better.system, metric, worse.targets + worse.nontargets
            yield PairedTest(*pair, difference, *interval(draws), p, p < 0.05)


def _ranked(results: Mapping[str, Result]) -> list[Result]:
    def badness(result: Result) -> tuple[float, float]:
        measured = not math.isnan(result.eer_percent)
        return (result.eer_percent, result.min_dcf) if measured else (math.inf, math.inf)

    return sorted(results.values(), key=badness)
