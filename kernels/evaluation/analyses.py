"""What trained states show about the dynamics of speech (Liu, chapters 7 to 10).

`occupancy` (S, τ) counts the background's segments of each state and duration.
"""

import numpy as np

from ..states import States

NEAR_ZERO = 0.05  # a frame, on the scale of HTK's cepstra
TELLING = (0.38, 1.15)  # the slopes that told speakers apart best on YOHO


def trajectory(states: States, state: int) -> np.ndarray:
    """(frames, D): the state's line at its mean duration, rounded to whole frames."""
    probabilities = states.durations[state]
    duration = round(
        float(probabilities @ np.arange(1, len(probabilities) + 1) / probabilities.sum())
    )
    offsets = np.arange(duration) - (duration - 1) / 2
    return states.midpoints[state] + offsets[:, None] * states.slopes[state]


def slope_shares(values: np.ndarray) -> tuple[float, float]:
    """Of slopes or delta means: the shares inside ±0.05, and of a size from 0.38 to 1.15."""
    sizes = np.abs(values)
    telling = (sizes >= TELLING[0]) & (sizes <= TELLING[1])
    return float((sizes <= NEAR_ZERO).mean()), float(telling.mean())


def duration_shares(occupancy: np.ndarray) -> np.ndarray:
    """(τ,): the share of all segments that last 1..τ frames."""
    return occupancy.sum(axis=0) / occupancy.sum()


def mean_duration(occupancy: np.ndarray) -> float:
    """In frames, over all segments."""
    return float(duration_shares(occupancy) @ np.arange(1, occupancy.shape[1] + 1))


def parameter_counts(states: States) -> dict[str, int]:
    """The numbers that each field stores. Slopes that are all zero, and sure things, are none."""
    return {
        "midpoints": states.midpoints.size,
        "slopes": states.slopes.size if states.slopes.any() else 0,
        "variances": states.variances.size,
        "weights": states.weights.size if (states.weights != 1).any() else 0,
        "durations": states.durations.size if states.max_duration > 1 else 0,
    }


def state_ratios(
    models: np.ndarray, tests: np.ndarray, trials: np.ndarray, states: States
) -> np.ndarray:
    """(S,): each state's part of the log-likelihood ratio, summed over trials.

    The rows of `models` and `tests` are the vectors of `kernels.scoring`, and `trials`
    (models, tests) weighs each pair.
    """
    terms = np.einsum("mv,mv->v", models, trials.astype(np.float32) @ tests).astype(float)
    of_segments, of_features = np.split(terms, [states.durations.size])
    per_state = of_features.reshape(-1, states.n_states, states.n_features).sum(axis=(0, 2))
    return per_state + of_segments.reshape(states.durations.shape).sum(axis=1)


def binned_ratios(
    slopes: np.ndarray, ratios: np.ndarray, frames: np.ndarray, edges: np.ndarray
) -> np.ndarray:
    """The ratio a frame over the states whose slope lies in each bin; NaN for an empty bin."""
    totals, counts = (np.histogram(slopes, edges, weights=each)[0] for each in (ratios, frames))
    return np.divide(totals, counts, out=np.full(len(counts), np.nan), where=counts > 0)
