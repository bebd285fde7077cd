import pickle
from dataclasses import replace

import numpy as np
import pytest
from mixture_reference import random_states, sample_frames, segment_scores

from segvox.kernels.mixture import TopScorer
from segvox.kernels.states import Search


def adapted(rng, background):
    shape = background.midpoints.shape
    return replace(
        background,
        midpoints=background.midpoints + 0.2 * rng.normal(size=shape),
        variances=background.variances * rng.uniform(0.8, 1.2, shape),
        weights=rng.dirichlet(np.full(shape[0], 3.0)),
    )


@pytest.mark.parametrize(
    ("n_states", "n_features", "count", "n_frames", "scale", "offset"),
    [(1, 1, 5, 1, 1, 0), (37, 13, 5, 530, 1, 1e4), (130, 40, 1, 49, 1, 0), (20, 3, 99, 17, 0.2, 0)],
)
def test_ratios_are_sums_over_the_best_components(
    n_states, n_features, count, n_frames, scale, offset
):
    rng, search = np.random.default_rng(0), Search(scale=scale)
    background = random_states(rng, n_states, n_features, 1, offset)
    speakers = [adapted(rng, background), background, adapted(rng, background)]
    frames = sample_frames(rng, speakers[0], n_frames)
    scores = np.array([list(segment_scores(each, search, frames).values()) for each in speakers])
    best = np.argsort(-scores[1])[None, :, :count]
    totals = np.logaddexp.reduce(np.take_along_axis(scores, best, axis=2), axis=2).sum(axis=1)
    scorer = TopScorer(background, speakers, count, search)
    found = scorer.log_ratios(frames)
    np.testing.assert_allclose(found, totals - totals[1], atol=2e-5 * n_frames)
    assert found[1] == 0
    copy = pickle.loads(pickle.dumps(scorer))
    np.testing.assert_array_equal(copy.log_ratios(frames, np.array([2, 0])), found[[2, 0]])


def test_what_cannot_be_scored_is_refused():
    rng = np.random.default_rng(0)
    background = random_states(rng, 4, 2, 1)
    with pytest.raises(ValueError, match="τ = 3"):
        TopScorer(random_states(rng, 4, 2, 3), [])
    with pytest.raises(ValueError, match=r"not \(5, 2\)"):
        TopScorer(background, [random_states(rng, 5, 2, 1)])
    with pytest.raises(ValueError, match="at least 1"):
        TopScorer(background, [], count=0)
    for value in [np.nan, np.inf]:
        with pytest.raises(ValueError, match="frame 1 of 2"):
            TopScorer(background, [background]).log_ratios(np.array([[0, 0], [0, value]]))
