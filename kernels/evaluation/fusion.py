"""Linear fusion and calibration of scores by logistic regression (Brümmer's prior weighting)."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

MOST_STEPS = 100
RIDGE = 1e-9  # lets systems that are copies of each other, or constant, share a weight


@dataclass(frozen=True)
class Fusion:
    weights: np.ndarray  # (systems,)
    offset: float

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """(trials,) from (trials, systems). No BLAS, whose rounding depends on the other rows."""
        fused = np.full(len(scores), self.offset, float)
        for weight, column in zip(self.weights, scores.T, strict=True):
            fused += weight * column
        return fused


def fit_fusion(scores: np.ndarray, is_target: np.ndarray, *, prior: float = 0.5) -> Fusion:
    """The weights that turn scores (trials, systems) into log-likelihood ratios.

    With one system this is calibration. The classes weigh `prior` and `1 - prior`, whatever
    their counts. As in Platt's method, each class gets one more trial's worth of either label, so
    that trials without errors give ratios only as strong as their number can support.
    """
    n_targets = np.count_nonzero(is_target)
    n_nontargets = len(is_target) - n_targets
    if not (n_targets and n_nontargets):
        raise ValueError(f"needs both kinds of trial, not {n_targets} targets of {len(is_target)}")
    if not np.isfinite(scores).all():
        raise ValueError("some scores are NaN or infinite; leave those trials out")
    if not 0 < prior < 1:
        raise ValueError(f"the prior must lie between 0 and 1, not {prior}")
    centre, scale = scores.mean(axis=0, dtype=float), scores.std(axis=0, dtype=float)
    scale[np.ptp(scores, axis=0) == 0] = np.inf
    inputs = np.vstack([((scores - centre) / scale).T, np.ones(len(scores))])
    # The mass of a trial under its own label, and under the other.
    of_target, of_nontarget = prior / (n_targets + 1), (1 - prior) / (n_nontargets + 1)
    as_target = np.where(is_target, of_target, of_target / n_nontargets)
    as_nontarget = np.where(is_target, of_nontarget / n_targets, of_nontarget)
    solution = _regress(inputs, as_target, as_nontarget)
    weights = solution[:-1] / scale
    return Fusion(weights, float(solution[-1] - weights @ centre - math.log(prior / (1 - prior))))


def speaker_folds(speakers: np.ndarray, n_folds: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Masks (to fit on, to apply to), such that no speaker is on both sides of either's trials.

    `speakers` is (2, trials). A trial's two speakers may lie in two folds, so each pair of
    folds is held out in turn. Every trial is applied to exactly once.
    """
    low, high = np.sort(speakers % n_folds, axis=0)
    for first in range(n_folds):
        for second in range(first + 1, n_folds):
            held_out = (low == first) | (low == second) | (high == first) | (high == second)
            # Trials within one fold go with the next fold, so that all fits are of one size.
            within = [a for a, b in ((first, second), (second, first)) if (a + 1) % n_folds == b]
            applied = (low == first) & (high == second) | (low == high) & np.isin(low, within)
            if applied.any():
                yield ~held_out, applied


def cross_validated(
    predict: Callable[[np.ndarray, np.ndarray], np.ndarray], speakers: np.ndarray, n_folds: int
) -> np.ndarray:
    """Gathers what `predict` gives for each pair of masks from `speaker_folds`, in trial order."""
    found = np.full(speakers.shape[1], np.nan)
    for fitted, applied in speaker_folds(speakers, n_folds):
        found[applied] = predict(fitted, applied)
    return found


def _regress(inputs: np.ndarray, as_target: np.ndarray, as_nontarget: np.ndarray) -> np.ndarray:
    """Newton's method on the weighted cross-entropy, with steps halved until they gain."""
    mass = as_target + as_nontarget

    def evaluate(solution: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds = solution @ inputs
        softplus = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
        loss = mass @ softplus - as_target @ log_odds + RIDGE / 2 * solution @ solution
        return float(loss), np.exp(log_odds - softplus)

    solution = np.zeros(len(inputs))
    loss, posteriors = evaluate(solution)
    for _ in range(MOST_STEPS):
        gradient = inputs @ (mass * posteriors - as_target) + RIDGE * solution
        curvature = (inputs * (mass * posteriors * (1 - posteriors))) @ inputs.T
        step = np.linalg.solve(curvature + RIDGE * np.eye(len(inputs)), gradient)
        if step @ gradient < 1e-13:
            break
        while (tried := evaluate(solution - step))[0] > loss:
            step /= 2
        solution, (loss, posteriors) = solution - step, tried
    return solution
