"""Adapting a PLDA model to a domain, from the mean and covariance of unlabelled vectors.

Shapes: V values in a vector. Means are (V,), and covariances (V, V).
"""

import numpy as np

from .plda import Plda


def covariances_of(plda: Plda) -> tuple[np.ndarray, np.ndarray]:
    """Returns the covariances between and within speakers, in the vectors' own space."""
    back = np.linalg.inv(plda.axes)
    return (back * plda.between) @ back.T, back @ back.T


def with_excess_variance(
    plda: Plda,
    mean: np.ndarray,
    covariance: np.ndarray,
    *,
    within_share: float,
    between_share: float,
) -> Plda:
    """Shares out the variance that the domain has beyond the model's, as `ivector-adapt-plda` does.

    The shift of the mean counts as variance too. No direction loses any.
    """
    shift = mean - plda.mean
    whiten = plda.axes / np.sqrt(1 + plda.between)[:, None]  # the model's total covariance
    variances, directions = np.linalg.eigh(
        whiten @ (covariance + np.outer(shift, shift)) @ whiten.T
    )
    back = np.linalg.solve(whiten, directions)
    excess = (back * np.maximum(variances - 1, 0)) @ back.T
    between, within = covariances_of(plda)
    return Plda._of(mean, between + between_share * excess, within + within_share * excess, 0)


def correlation_aligned(plda: Plda, mean: np.ndarray, covariance: np.ndarray, count: int) -> Plda:
    """Returns the model of its own vectors after CORAL has given them the domain's covariance.

    The domain's is from `count` vectors, which may be too few to fill every direction. So the
    model's own counts for V vectors more.
    """
    between, within = covariances_of(plda)
    own, share = between + within, count / (count + len(mean))
    recolour = _power(share * covariance + (1 - share) * own, 0.5) @ _power(own, -0.5)
    return Plda(mean, np.linalg.solve(recolour.T, plda.axes.T).T, plda.between)


def _power(covariance: np.ndarray, exponent: float) -> np.ndarray:
    variances, directions = np.linalg.eigh(covariance)
    return (directions * variances**exponent) @ directions.T
