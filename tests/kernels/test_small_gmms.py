"""A small GMM's likelihood, against SciPy's densities."""

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

from segvox.kernels.small_gmms import ScoredFrames, SmallGmm


@pytest.mark.parametrize(("n_frames", "n_components"), [(1, 1), (64, 4), (131, 7), (300, 70)])
@pytest.mark.parametrize("offset", [0, 100])
def test_the_mean_log_likelihood(n_frames, n_components, offset):
    rng = np.random.default_rng(0)
    frames = rng.normal(offset, 3, (n_frames, 13)).astype(np.float32)
    means, variances = rng.normal(offset, 2, (2, n_components, 13))
    variances = 0.1 + (variances - offset) ** 2
    weights = rng.dirichlet(np.ones(n_components))
    weights[1:2] = 0
    densities = norm.logpdf(frames[:, None], means, np.sqrt(variances)).sum(axis=2)
    expected = logsumexp(densities, axis=1, b=weights).mean()
    found = ScoredFrames(frames).mean_log_likelihood(SmallGmm.of(means, variances, weights))
    assert found == pytest.approx(expected, rel=1e-5)


def test_frames_of_another_size_are_refused():
    gmm = SmallGmm.of(np.zeros((1, 3)), np.ones((1, 3)), np.ones(1))
    with pytest.raises(ValueError, match="frames have 2 features, and the GMM has 3"):
        ScoredFrames(np.zeros((5, 2))).mean_log_likelihood(gmm)
