import numpy as np
import pytest

from segvox.kernels.products import inner_products, paired_inner_products, weighted_sums

SHAPES = [
    (7, 331, 20),
    (1, 1, 1),
    (3, 7, 15),
    (5, 200, 1024),
    (9, 13, 2077),
    (0, 4, 8),
    (4, 0, 8),
    (2, 2, 0),
]


def vectors(n_rows, n_columns, width):
    rng = np.random.default_rng(width)
    return (rng.normal(size=(count, width)).astype(np.float32) for count in (n_rows, n_columns))


@pytest.mark.parametrize("shape", SHAPES)
def test_products_agree_with_double_precision(shape):
    a, b = vectors(*shape)
    expected = a.astype(np.float64) @ b.T
    np.testing.assert_allclose(inner_products(a, b), expected, atol=5e-5, rtol=0, strict=True)


def test_long_sums_of_one_sign_stay_accurate():
    a, b = map(abs, vectors(3, 3, 50_000))
    np.testing.assert_allclose(inner_products(a, b), a.astype(np.float64) @ b.T, rtol=1e-7)


@pytest.mark.parametrize("shape", SHAPES)
def test_bits_depend_on_the_two_vectors_alone(shape):
    a, b = vectors(*shape)
    whole = inner_products(a, b)
    rows, columns = np.indices(whole.shape).reshape(2, -1)[:, ::-1]
    np.testing.assert_array_equal(paired_inner_products(a, b, rows, columns), whole[rows, columns])
    np.testing.assert_array_equal(inner_products(b[::-2], a[1:]), whole[1:, ::-2].T)


def test_what_does_not_fit_is_refused():
    a, b = vectors(2, 3, 4)
    with pytest.raises(ValueError, match=r"\(3,\), \(4,\)"):
        inner_products(a, b[:, 1:])
    with pytest.raises(ValueError, match="do not pair up"):
        paired_inner_products(a, b, [0, 1], [0])
    for rows, columns in [([2], [0]), ([0], [3]), ([-1], [0])]:
        with pytest.raises(ValueError, match="outside the 2 by 3"):
            paired_inner_products(a, b, rows, columns)


def test_lists_of_vectors_give_the_bits_of_arrays():
    a, b = np.random.default_rng(0).normal(size=(2, 9, 1100)).astype(np.float32)
    read_only = a[2].copy()
    read_only.flags.writeable = False
    listed = [a[0].astype(np.float64), np.repeat(a[1], 2)[::2], read_only, *a[3:]]
    whole = inner_products(a, b)
    np.testing.assert_array_equal(inner_products(listed, [*b]), whole)
    np.testing.assert_array_equal(
        paired_inner_products(b, listed, [8, 0], [1, 2]), whole[[1, 2], [8, 0]]
    )
    assert inner_products([], b).shape == (0, 9) and inner_products(a, []).shape == (9, 0)
    with pytest.raises(ValueError, match="no inner products"):
        inner_products([a[0], a[1, 1:]], b)


@pytest.mark.parametrize("shape", [(1, 1, 1), (7, 5, 64), (13, 40, 203)])
def test_weighted_sums_are_a_matrix_product(shape):
    rng = np.random.default_rng(0)
    weights, vectors = rng.normal(size=shape[:2]), rng.normal(size=shape[1:])
    np.testing.assert_allclose(weighted_sums(weights, vectors), weights @ vectors, atol=2e-5)
    with pytest.raises(ValueError, match="do not fit"):
        weighted_sums(weights[:, 1:], vectors)
