"""Trains a total variability model, and extracts i-vectors with it.

An utterance moves all the UBM's midpoints and slopes by T w, where T is the total variability
matrix. w has a standard normal prior, and its posterior mean is the i-vector. A segment's offsets u
sum to zero, so a slope's statistics are apart from its midpoint's and have the same form, with
U = Σu² for the count of frames. Slopes are therefore just more parts of the model. Training is EM:

    extractor = Extractor.random(n_parts, n_features, rank, rng)
    for _ in range(passes):
        extractor = reduce(add, (extractor.expect(block) for block in blocks)).maximise()

Shapes: N utterances, C parts (the states, or twice as many with slopes), D features, rank R.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import add
from typing import Self

import numpy as np

from ..states import Statistics

# This holds T's rows for a part that no utterance used at zero.
RIDGE = 1e-6


@dataclass(frozen=True)
class CentredStats:
    """An utterance's Baum-Welch statistics around the UBM, in units of its deviations."""

    counts: np.ndarray  # (C,)
    offsets: np.ndarray  # (C, D)

    @classmethod
    def of(cls, whitened: Statistics, *, slopes: bool, scale: float = 1.0) -> Self:
        """Takes the result of `scoring.whiten`. A frame counts for `scale`, as frames correlate."""
        counts, offsets = whitened.frames, whitened.sums
        if slopes:
            counts = np.concatenate([counts, whitened.spreads])
            offsets = np.concatenate([offsets, whitened.moments])
        return cls(scale * counts, scale * offsets)


@dataclass(frozen=True)
class Extractor:
    loadings: np.ndarray  # (C, D, R) float32: the total variability matrix T

    @classmethod
    def random(cls, n_parts: int, n_features: int, rank: int, rng: np.random.Generator) -> Self:
        loadings = rng.normal(scale=0.3 / np.sqrt(rank), size=(n_parts, n_features, rank))
        return cls(loadings.astype(np.float32))

    def ivector(self, statistics: CentredStats) -> np.ndarray:
        """Returns the i-vector (R,) of one utterance, so that its bytes depend on no batch."""
        precisions, projections = self._posteriors(*_stacked([statistics]))
        return np.linalg.solve(precisions[0], projections[0])

    def expect(self, utterances: Sequence[CentredStats]) -> "Expectations":
        """Makes the E step on one block."""
        counts, offsets = _stacked(utterances)
        precisions, projections = self._posteriors(counts, offsets)
        covariances = np.linalg.inv(precisions)
        means = np.einsum("nrs,ns->nr", covariances, projections)
        squares = _packed(covariances + means[:, :, None] * means[:, None, :])
        gain = np.vdot(means, projections) - np.linalg.slogdet(precisions).logabsdet.sum()
        return Expectations(
            n_utterances=len(utterances),
            squares=squares.sum(axis=0),
            weighted_squares=counts.T @ squares,
            products=(offsets.T @ means).reshape(self.loadings.shape),
            log_likelihood=float(gain) / 2,
        )

    def _posteriors(self, counts: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns each w's precision (N, R, R), and its precision times its mean (N, R)."""
        n_parts, n_features, rank = self.loadings.shape
        if offsets.shape[1] != n_parts * n_features:
            raise ValueError(
                f"the extractor is for {n_parts} parts of {n_features} features, "
                f"the statistics have {counts.shape[1]} of {offsets.shape[1] // counts.shape[1]}"
            )
        precisions = np.eye(rank) + _unpacked(counts.astype(np.float32) @ self._grams, rank)
        projections = offsets.astype(np.float32) @ self.loadings.reshape(-1, rank)
        return precisions, projections.astype(np.float64)

    @cached_property
    def _grams(self) -> np.ndarray:
        return _packed(self.loadings.mT @ self.loadings)


@dataclass(frozen=True)
class Expectations:
    """Sums over utterances. Symmetric matrices are kept as triangles, of Q = R(R + 1)/2 values."""

    n_utterances: int
    squares: np.ndarray  # (Q,): Σ E[ww']
    weighted_squares: np.ndarray  # (C, Q): Σ count E[ww']
    products: np.ndarray  # (C, D, R): Σ offset E[w]'
    log_likelihood: float  # less the UBM's

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(add, vars(self).values(), vars(other).values()))

    def maximise(self) -> Extractor:
        """Makes the M step, with minimum-divergence re-estimation, which saves most passes."""
        rank = self.products.shape[2]
        weighted = _unpacked(self.weighted_squares, rank) + RIDGE * np.eye(rank)
        loadings = np.linalg.solve(weighted, self.products.mT).mT
        prior = _unpacked(self.squares, rank) / self.n_utterances
        return Extractor((loadings @ np.linalg.cholesky(prior)).astype(np.float32))


def _stacked(utterances: Sequence[CentredStats]) -> tuple[np.ndarray, np.ndarray]:
    counts = np.stack([utterance.counts for utterance in utterances])
    return counts, np.stack([utterance.offsets.ravel() for utterance in utterances])


def _packed(matrices: np.ndarray) -> np.ndarray:
    rank = matrices.shape[-1]
    flat = matrices.reshape(*matrices.shape[:-2], -1)
    return flat.take(np.flatnonzero(np.tri(rank, dtype=bool)), axis=-1)


def _unpacked(triangles: np.ndarray, rank: int) -> np.ndarray:
    rows, columns = np.ogrid[:rank, :rank]
    larger = np.maximum(rows, columns)
    return triangles.take(larger * (larger + 1) // 2 + np.minimum(rows, columns), axis=-1)
