import numpy as np
import pytest

from segvox.kernels import state_rows
from segvox.kernels.scoring import unit_length

pytestmark = pytest.mark.parametrize("n_features", [1, 13, 16, 40, 51])


@pytest.fixture
def tables(n_features):
    rng = np.random.default_rng(n_features)
    a, b = rng.normal(size=(2, 7, n_features))
    return a, b, rng.uniform(0.5, 9, 7), rng.uniform(0.1, 4, a.shape)


def assert_close(found, expected):
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5)


def test_whitening_keeps_its_precision_far_from_zero(tables):
    offsets, means, counts, variances = tables
    totals = offsets + counts[:, None] * (means + 1e6)
    found = state_rows.whitened(totals, counts, means + 1e6, variances)
    assert_close(found, offsets / np.sqrt(variances))


def test_the_shift_is_that_of_least_squares(tables):
    sums, _, counts, variances = tables
    weights, expected = np.sqrt(counts), np.empty_like(sums)
    for k, scales in enumerate(variances.T**-0.5):
        (shift,), *_ = np.linalg.lstsq((weights * scales)[:, None], sums[:, k] / weights)
        expected[:, k] = sums[:, k] - 0.75 * counts * scales * shift
    assert_close(state_rows.without_shift(sums, counts, variances, 0.75), expected)


def test_rows_of_any_layout_are_multiplied_and_scaled(tables):
    a, b, factors, _ = tables
    a, b = np.asfortranarray(a), np.broadcast_to(b[0].astype(np.float32), b.shape)
    assert_close(state_rows.row_products(a, b), (a * b).sum(axis=1))
    joined = np.ravel([a * factors[:, None], b * factors[::-1, None]])
    found = state_rows.scaled_vector([(a, factors), (b, factors[::-1])])
    assert_close(found, joined)
    assert not unit_length(state_rows.scaled_vector([(a, 0 * factors)])).any()
