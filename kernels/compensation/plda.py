"""LDA and two-covariance PLDA, for i-vectors or any other embeddings.

Both are estimated from a `Scatter`, which adds over blocks of speakers. Lengths are normalised
between the two, so the usual back end reads the vectors twice:

    lda = Lda.fit(sum of Scatter.of(vectors, speakers), n_dimensions)
    plda = Plda.fit(sum of Scatter.of(lda.project(vectors), speakers))

Shapes: V values in a vector, R dimensions kept.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..scoring import unit_length
from .speakers import split_by_speaker

# Keeps covariances invertible when there are fewer vectors than values.
MIN_SHRINKAGE = 1e-6
EM_PASSES = 10


@dataclass(frozen=True)
class Scatter:
    """All that LDA and PLDA need to know of labelled vectors."""

    within: np.ndarray  # (V, V): the scatter around each speaker's mean
    # Speakers with equally many vectors weigh alike. By that count: Σzz' for z = [1, their mean].
    means: dict[int, np.ndarray]

    @classmethod
    def of(cls, vectors: np.ndarray, speakers: np.ndarray) -> Self:
        """Computes the scatter of one block, which holds all of each of its speakers' rows."""
        if not np.isfinite(vectors).all():
            raise ValueError("vectors must be finite")
        counts, means, deviations = split_by_speaker(vectors.astype(np.float64), speakers)
        rows = np.column_stack([np.ones(len(means)), means])
        groups = {int(count): rows[counts == count] for count in np.unique(counts)}
        return cls(deviations.T @ deviations, {n: z.T @ z for n, z in groups.items()})

    def __add__(self, other: Self) -> Self:
        counts = sorted(self.means.keys() | other.means.keys())
        means = {n: self.means.get(n, 0) + other.means.get(n, 0) for n in counts}
        return type(self)(self.within + other.within, means)  # pyright: ignore[reportArgumentType]

    @property
    def n_speakers(self) -> int:
        return sum(int(moments[0, 0]) for moments in self.means.values())

    @property
    def n_vectors(self) -> int:
        return sum(count * int(moments[0, 0]) for count, moments in self.means.items())

    @property
    def shows_sessions(self) -> bool:
        """Whether it is enough to tell speakers from their sessions."""
        return self.n_speakers > 1 and bool(self.within.any())

    def covariances(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns the mean of the speakers' means, and the between and within covariances."""
        if self.n_speakers < 2:
            raise ValueError(f"at least 2 speakers are needed, not {self.n_speakers}")
        if not self.within.any():
            raise ValueError(
                "no speaker has two different vectors, so sessions cannot be told apart"
            )
        moments = np.mean(list(self.means.values()), axis=0)
        moments /= moments[0, 0]
        mean = moments[0, 1:]
        between = moments[1:, 1:] - np.outer(mean, mean)
        return mean, between, self.within / (self.n_vectors - self.n_speakers)


@dataclass(frozen=True)
class Lda:
    mean: np.ndarray  # (V,)
    axes: np.ndarray  # (R, V), the most telling first; variance within speakers is 1 along each

    @classmethod
    def fit(cls, scatter: Scatter, n_dimensions: int, *, shrinkage: float = 0.1) -> Self:
        """Speakers show one axis fewer than their number. Any further ones are in no order."""
        mean, between, within = scatter.covariances()
        _, axes = _diagonalised(between, _shrunk(within, shrinkage))
        return cls(mean, axes[:n_dimensions])

    def project(self, vectors: np.ndarray) -> np.ndarray:
        """Projects vectors to (..., R) at unit length, ready for cosines or for PLDA."""
        return unit_length((vectors - self.mean) @ self.axes.T)


@dataclass(frozen=True)
class Plda:
    """Along the axes, speakers vary by `between` and a speaker's vectors by 1, independently."""

    mean: np.ndarray  # (V,)
    axes: np.ndarray  # (V, V)
    between: np.ndarray  # (V,)

    @classmethod
    def fit(cls, scatter: Scatter, *, shrinkage: float = 0.1) -> Self:
        """Fits by EM, then moves both covariances by `shrinkage` towards their mean variance."""
        mean, between, within = scatter.covariances()
        # The speakers' means vary by a share of `within` too, which EM alone is slow to take out.
        share = sum(moments[0, 0] / n for n, moments in scatter.means.items()) / scatter.n_speakers
        plda = cls._of(mean, between, within, 0)
        plda = replace(plda, between=np.maximum(plda.between - share, plda.between / 100))
        for _ in range(EM_PASSES):
            mean, between, within = plda._reestimated(scatter)
            plda = cls._of(mean, between, within, 0)
        return cls._of(mean, between, within, shrinkage)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(arrays["mean"], arrays["axes"], arrays["between"])

    def as_model(self, vector: np.ndarray) -> np.ndarray:
        """Returns a vector (2V + 1,) whose product with `as_test` is the log-likelihood ratio."""
        variances = self.between / (1 + self.between)  # of the speaker's posterior
        means, same, other = variances * self._along_axes(vector), 1 + variances, 1 + self.between
        constant = (np.log(other / same) - means**2 / same).sum() / 2
        return np.concatenate([means / same, (1 / other - 1 / same) / 2, [constant]])

    def as_test(self, vector: np.ndarray) -> np.ndarray:
        """Returns a test's side (2V + 1,) of the product with `as_model`."""
        values = self._along_axes(vector)
        return np.concatenate([values, values**2, [1]])

    def _along_axes(self, vector: np.ndarray) -> np.ndarray:
        return self.axes @ (vector - self.mean)

    @classmethod
    def _of(
        cls, mean: np.ndarray, between: np.ndarray, within: np.ndarray, shrinkage: float
    ) -> Self:
        variances, axes = _diagonalised(_shrunk(between, shrinkage), _shrunk(within, shrinkage))
        return cls(mean, axes, variances)

    def _reestimated(self, scatter: Scatter) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Makes one pass of EM along the axes, where posteriors are diagonal."""
        to_axes = np.column_stack([-self.axes @ self.mean, self.axes])
        sums = np.zeros_like(self.mean)
        between, within = np.zeros_like(self.axes), self.axes @ scatter.within @ self.axes.T
        for count, moments in scatter.means.items():
            variances = self.between / (1 + count * self.between)
            gain = count * variances  # a speaker is expected at gain * their mean
            squares, uncertainty = to_axes @ moments @ to_axes.T, moments[0, 0] * np.diag(variances)
            sums += gain * (to_axes @ moments[0])
            between += np.outer(gain, gain) * squares + uncertainty
            within += count * (np.outer(1 - gain, 1 - gain) * squares + uncertainty)
        shift, back = sums / scatter.n_speakers, np.linalg.inv(self.axes)
        between = between / scatter.n_speakers - np.outer(shift, shift)
        within /= scatter.n_vectors
        return self.mean + back @ shift, back @ between @ back.T, back @ within @ back.T


def _shrunk(covariance: np.ndarray, shrinkage: float) -> np.ndarray:
    shrinkage = max(shrinkage, MIN_SHRINKAGE)
    sphere = np.eye(len(covariance)) * covariance.diagonal().mean()
    return (1 - shrinkage) * covariance + shrinkage * sphere


def _diagonalised(between: np.ndarray, within: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns falling variances, and the axes on which `between` has them and `within` is I."""
    whiten = np.linalg.inv(np.linalg.cholesky(within))
    variances, rotation = np.linalg.eigh(whiten @ between @ whiten.T)
    return variances[::-1].clip(0), rotation.T[::-1] @ whiten
