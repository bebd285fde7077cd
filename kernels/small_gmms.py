"""Scores one test under many small GMMs, such as a cohort of speakers' own.

`Mixture` gives each lane a component, so it leaves lanes idle on a GMM of a few dozen, and lays the
frames out again for each model. Here a lane holds a frame, and the frames are laid out once.
Shapes: K components, D features.
"""

from typing import NamedTuple, Self

import numpy as np

from .compile.jit import lean_helper, lean_kernel
from .compile.simd import (
    PANEL,
    Vector,
    exp,
    fma,
    load_panel,
    load_scalar,
    log,
    maximum,
    padded,
    store,
    zero_panel,
)
from .distances import TiledFrames


class SmallGmm(NamedTuple):
    """A component's log density is `constant - Σ (y * factor + shift)²`. K is padded to fours."""

    coefficients: np.ndarray  # (K / 4, D, 4, 2) float32: the factors and the shifts
    constants: np.ndarray  # (K,) float32, with the log weights

    @classmethod
    def of(cls, midpoints: np.ndarray, variances: np.ndarray, weights: np.ndarray) -> Self:
        n_wanted, n_features = padded(len(weights), 4), midpoints.shape[1]
        coefficients = np.zeros((n_wanted, n_features, 2), np.float32)
        constants, factors = np.full(n_wanted, -np.inf, np.float32), (2 * variances) ** -0.5
        coefficients[: len(weights)] = np.stack([factors, -midpoints * factors], axis=-1)
        with np.errstate(divide="ignore"):
            constants[: len(weights)] = np.log(weights) - np.log(2 * np.pi * variances).sum(1) / 2
        return cls(coefficients.reshape(-1, 4, n_features, 2).swapaxes(1, 2).copy(), constants)


class ScoredFrames(TiledFrames):
    def mean_log_likelihood(self, gmm: SmallGmm) -> float:
        n_frames, n_features = self.rows.shape
        if (wanted := gmm.coefficients.shape[1]) != n_features:
            raise ValueError(f"frames have {n_features} features, and the GMM has {wanted}")
        terms = np.empty(len(gmm.constants) * PANEL, np.float32)
        by_frame = np.empty(len(self._tiles) * PANEL, np.float32)
        _sum_components(self._tiles, *gmm, terms, by_frame)
        return float(by_frame[:n_frames].sum(dtype=np.float64)) / n_frames


@lean_helper
def _add_square(total: Vector, values: Vector, coefficients: np.ndarray, at: int) -> Vector:
    scaled = fma(values, load_scalar(coefficients, at), load_scalar(coefficients, at + 1))
    return fma(scaled, scaled, total)


@lean_kernel
def _sum_components(
    tiles: np.ndarray,
    coefficients: np.ndarray,
    constants: np.ndarray,
    terms: np.ndarray,
    by_frame: np.ndarray,
) -> None:
    n_features = tiles.shape[1]
    for tile in range(len(tiles)):
        top, total = zero_panel() - np.inf, zero_panel()
        for four in range(len(coefficients)):  # which just fit the registers
            a = b = c = d = zero_panel()
            for k in range(n_features):
                values = load_panel(tiles, (tile * n_features + k) * PANEL)
                at = (four * n_features + k) * 8
                a = _add_square(a, values, coefficients, at)
                b = _add_square(b, values, coefficients, at + 2)
                c = _add_square(c, values, coefficients, at + 4)
                d = _add_square(d, values, coefficients, at + 6)
            for i in range(4):
                term = load_scalar(constants, 4 * four + i) - (a, b, c, d)[i]
                store(terms, (4 * four + i) * PANEL, term)
                top = maximum(term, top)
        for at in range(0, len(terms), PANEL):
            total += exp(load_panel(terms, at) - top)
        store(by_frame, tile * PANEL, top + log(total))
