"""Nuisance attribute projection (NAP) removes the directions in which a speaker's vectors differ.

These are the main axes of W, the vectors' scatter within speakers. W is too large to form, so they
are found by subspace iteration, which only needs W times a thin basis, a sum over speakers:

    basis = first_basis(n_values, n_directions, rng)
    for _ in range(passes):
        basis = main_axes(basis, sum(scatter_times(basis, block) for block in blocks))
    directions = basis[:n_directions]

Shapes: N vectors of V values, R axes.
"""

import numpy as np

from ..products import Rows, inner_products, weighted_sums
from ..scoring import unit_length

# Axes with under this share of the largest one's spread are float32 rounding.
NEGLIGIBLE = 1e-5


def first_basis(n_values: int, n_directions: int, rng: np.random.Generator) -> np.ndarray:
    """Draws random axes (R, V). Having more than are wanted speeds up finding the last ones."""
    n_axes = min(n_values, n_directions + max(10, n_directions // 2))
    return _orthonormal(np.eye(n_axes), rng.standard_normal((n_axes, n_values)))


def scatter_times(basis: np.ndarray, deviations: Rows) -> np.ndarray:
    """Returns a block's share (R, V) of `basis @ W`, from vectors less their speakers' means."""
    return weighted_sums(inner_products(basis, deviations), deviations)


def main_axes(basis: np.ndarray, product: np.ndarray) -> np.ndarray:
    """Returns better axes (R, V), the widest first, from `product = basis @ W`.

    They are those of Nyström's approximation of W. There are fewer if W has fewer.
    """
    product = product.astype(np.float64, copy=False)
    spreads, rotation = np.linalg.eigh(product @ basis.T)
    if spreads[-1] <= 0:
        raise ValueError("no speaker has two different vectors, so sessions cannot be told apart")
    kept = spreads > NEGLIGIBLE * spreads[-1]
    return _orthonormal((rotation[:, kept] / np.sqrt(spreads[kept])).T, product)


def without_nuisance(vectors: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Removes the directions (R, V) from the vectors (..., V), and scales them to unit length."""
    return unit_length(vectors - (vectors @ directions.T) @ directions)


def _orthonormal(mixing: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Returns the right singular vectors of `mixing @ rows`, of full rank, the largest first."""
    squares, rotation = np.linalg.eigh(mixing @ (rows @ rows.T) @ mixing.T)
    return ((rotation / np.sqrt(squares)).T[::-1] @ mixing @ rows).astype(np.float32)
