import numpy as np
import pytest
from sklearn.mixture import GaussianMixture

from segvox.kernels import gaussians
from segvox.kernels.codebooks import as_codebook, codebook_scores
from segvox.kernels.kmeans import kmeans, lbg, nearest


def literal_score(reference, test, normalisation):
    distances, weights = [], []
    for vector, count in zip(test.centres, test.counts, strict=True):
        each = ((reference.centres.astype(float) - vector) ** 2).mean(axis=1)
        distances.append(each.min())
        weights.append(count * reference.counts[each.argmin()])
    mean = np.average(distances, weights=weights if normalisation == "shares" else None)
    return -mean / (test.distortion if normalisation == "distortion" else 1)


def codebooks(sizes, seed):
    rng = np.random.default_rng(seed)
    return [kmeans(rng.normal(size=(300, 7)), size, rng=rng) for size in sizes]


@pytest.mark.parametrize("normalisation", ["none", "distortion", "shares"])
def test_scores_follow_their_formulas_whatever_the_batch(normalisation):
    references, tests = codebooks([1, 30, 101], seed=0), codebooks([9, 1, 70, 16], seed=1)
    scores = codebook_scores(references, tests, normalisation)
    for (row, column), score in np.ndenumerate(scores):
        pair = references[row], tests[column]
        assert score == pytest.approx(literal_score(*pair, normalisation), rel=1e-5)
        assert score == codebook_scores([pair[0]], [pair[1]], normalisation).item()


def test_a_models_own_frames_score_minus_its_distortion():
    frames = np.random.default_rng(2).normal(size=(400, 5))
    reference = lbg(frames, 16)
    score = codebook_scores([reference], [as_codebook(frames)]).item()
    assert score == pytest.approx(-reference.distortion)


@pytest.mark.parametrize("frames", [np.eye(7)[:3], np.ones((500, 7))], ids=["few", "equal"])
def test_a_degenerate_test_gets_a_finite_score_or_is_refused(frames):
    references, tests = codebooks([30], seed=3), [lbg(frames, 64)]
    assert np.isfinite(codebook_scores(references, tests))
    assert np.isfinite(codebook_scores(references, tests, "shares"))
    with pytest.raises(ValueError, match="no distortion"):
        codebook_scores(references, tests, "distortion")


MEANS = np.array([[-6.0, -6], [0, 1], [7, 5]])
DEVIATIONS = np.array([[1.0, 0.5], [0.7, 1.5], [1.2, 1]])
WEIGHTS = np.array([0.2, 0.5, 0.3])


def drawn_frames():
    rng = np.random.default_rng(4)
    chosen = rng.choice(3, 4000, p=WEIGHTS)
    return rng.normal(MEANS[chosen], DEVIATIONS[chosen]).astype(np.float32)


def test_em_from_a_codebook_agrees_with_scikit_learn():
    frames = drawn_frames()
    floors, labels = gaussians.floors_for(frames, 1e-6), nearest(frames, lbg(frames, 5).centres)[0]
    start = gaussians.from_clusters(frames, labels, floors)
    np.testing.assert_allclose(start.variances[3], frames[labels == 3].var(axis=0), rtol=1e-4)

    ours = gaussians.refine(frames, start, floors, passes=1)
    given = {"weights_init": start.weights, "means_init": start.midpoints}
    theirs = GaussianMixture(
        5, covariance_type="diag", precisions_init=1 / start.variances, **given
    )
    with pytest.warns(UserWarning, match="converge"):
        theirs.set_params(max_iter=1).fit(frames.astype(float))
    np.testing.assert_allclose(ours.midpoints, theirs.means_, atol=1e-3)
    np.testing.assert_allclose(ours.variances, theirs.covariances_, atol=1e-3)
    np.testing.assert_allclose(ours.weights, theirs.weights_, atol=1e-4)


def test_splitting_recovers_a_mixture():
    frames = drawn_frames()
    states = gaussians.by_splitting(frames, 3, gaussians.floors_for(frames, 1e-3), passes=60)
    order = states.midpoints[:, 0].argsort()
    np.testing.assert_allclose(states.midpoints[order], MEANS, atol=0.1)
    np.testing.assert_allclose(np.sqrt(states.variances[order]), DEVIATIONS, atol=0.1)
    np.testing.assert_allclose(states.weights[order], WEIGHTS, atol=0.02)
