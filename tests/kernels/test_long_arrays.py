"""Work in parts gives what plain NumPy gives on the whole."""

import numpy as np
import pytest

from segvox.kernels import long_arrays
from segvox.kernels.evaluation import bootstrap
from segvox.kernels.evaluation.metrics import COSTS, ErrorCurve, least_cost


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(long_arrays, "AT_ONCE", 700)


@pytest.mark.parametrize("length", [0, 1, 700, 5000])
def test_grouping_is_a_stable_sort(length):
    codes = np.random.default_rng(length).integers(100, size=length).astype(np.int8)
    counts = long_arrays.counts_of(codes, 120)
    np.testing.assert_array_equal(counts, np.bincount(codes, minlength=120))
    np.testing.assert_array_equal(long_arrays.grouped(codes, counts), codes.argsort(kind="stable"))


def test_the_bootstrap_counts_past_sixteen_bits_and_leaves_out_unscored_trials():
    rng, costs = np.random.default_rng(0), COSTS["sre21"]
    speakers = rng.integers(6, size=(2, 200_000))
    is_target = speakers[0] == speakers[1]
    scores = (rng.random(200_000) < np.where(is_target, 0.9, 0.01)).astype(float)
    scores[(speakers == 5).any(axis=0)] = np.nan
    curve = ErrorCurve.of(scores[is_target & (scores >= 0)], scores[~is_target & (scores >= 0)])
    found = bootstrap.resample(scores, is_target, speakers, curve, costs).min_dcf

    draws = np.vstack([bootstrap._draws(5), np.zeros(bootstrap.REPLICATES)])
    for replicate in np.flatnonzero(~np.isnan(found))[:20]:
        models, tests = draws[speakers, replicate]
        miss = np.average(scores[is_target] == 0, weights=models[is_target])
        alarm = np.average(scores[~is_target] == 1, weights=(models * tests)[~is_target])
        expected = least_cost(np.array([0, miss, 1]), np.array([1, alarm, 0]), costs)
        assert found[replicate] == pytest.approx(expected, rel=1e-4)
