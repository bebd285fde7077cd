from functools import reduce
from operator import add

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from segvox.kernels.compensation import nuisance
from segvox.kernels.compensation.ivectors import CentredStats, Extractor
from segvox.kernels.compensation.plda import Lda, Plda, Scatter
from segvox.kernels.compensation.speakers import split_by_speaker
from segvox.kernels.scoring import even_supervector, whiten
from segvox.kernels.states import States, Statistics


def labelled_vectors(rng, n_speakers, speaker_axes, session_axes, noise=0.0):
    speakers = np.repeat(np.arange(n_speakers), rng.integers(1, 7, n_speakers))
    voices = rng.normal(size=(n_speakers, len(speaker_axes))) @ speaker_axes
    sessions = rng.normal(size=(len(speakers), len(session_axes))) @ session_axes
    return 5 + voices[speakers] + sessions + noise * rng.normal(size=sessions.shape), speakers


def in_blocks(vectors, speakers, n_blocks):
    chosen = [speakers % n_blocks == block for block in range(n_blocks)]
    return [(vectors[rows], speakers[rows]) for rows in chosen]


def nuisance_directions(blocks, n_directions, passes=3):
    basis = nuisance.first_basis(blocks[0][0].shape[1], n_directions, np.random.default_rng(0))
    for _ in range(passes):
        product = sum(nuisance.scatter_times(basis, split_by_speaker(*each)[2]) for each in blocks)
        basis = nuisance.main_axes(basis, product)
    return basis[:n_directions]


@pytest.mark.parametrize("n_blocks", [1, 7])
def test_nuisance_directions_are_the_main_axes_within_speakers(n_blocks):
    rng = np.random.default_rng(1)
    session_axes = rng.normal(size=(5, 300))
    vectors, speakers = labelled_vectors(rng, 80, 3 * rng.normal(size=(8, 300)), session_axes, 1)
    directions = nuisance_directions(in_blocks(vectors, speakers, n_blocks), 5)

    deviations = vectors - np.array([vectors[speakers == s].mean(0) for s in speakers])
    exact = np.linalg.svd(deviations, full_matrices=False).Vh[:5]
    np.testing.assert_allclose(np.abs(directions @ exact.T), np.eye(5), atol=1e-3)
    assert subspace_angles(directions.T, session_axes.T).max() < 0.2


def test_without_its_nuisance_a_speaker_is_one_point():
    rng = np.random.default_rng(2)
    vectors, speakers = labelled_vectors(
        rng, 20, rng.normal(size=(9, 50)), rng.normal(size=(3, 50))
    )
    directions = nuisance_directions([(vectors, speakers)], 30)
    assert len(directions) == 3  # no more are made up

    cleaned = nuisance.without_nuisance(vectors, directions)
    assert np.array_equal(cleaned @ cleaned.T > 0.9999, speakers[:, None] == speakers)
    assert not nuisance.without_nuisance(np.zeros(50), directions).any()


def test_speakers_heard_once_teach_nothing_about_sessions():
    vectors, speakers = np.random.default_rng(3).normal(size=(6, 20)), np.arange(6)
    with pytest.raises(ValueError, match="no speaker has two"):
        nuisance_directions([(vectors, speakers)], 2)
    with pytest.raises(ValueError, match="no speaker has two"):
        Lda.fit(Scatter.of(vectors, speakers), 2)
    with pytest.raises(ValueError, match="at least 2 speakers"):
        Plda.fit(Scatter.of(vectors, np.zeros(6)))


N_STATES, N_FEATURES, RANK = 6, 4, 3
U = np.arange(3.0) - 1  # every segment lasts three frames


def random_background(rng):
    midpoints, slopes = rng.normal(size=(2, N_STATES, N_FEATURES))
    variances = rng.uniform(0.5, 4, (N_STATES, N_FEATURES))
    durations = np.tile([0.0, 0, 1], (N_STATES, 1))
    return States(midpoints, slopes, variances, np.full(N_STATES, 1 / N_STATES), durations)


def utterance(rng, background, loadings, w, n_segments):
    """The evidence of drawn segments, and their frames as a regression on w. State 0 is unused."""
    states = rng.integers(1, N_STATES, n_segments)
    design = loadings[states, None] + U[:, None, None] * loadings[N_STATES + states, None]
    residuals = design @ w + rng.normal(size=design.shape[:3])
    lines = background.midpoints[states, None] + U[:, None] * background.slopes[states, None]
    frames = lines + residuals * np.sqrt(background.variances)[states, None]
    owners = np.eye(N_STATES)[states].T
    segments = np.outer(owners.sum(1), [0, 0, 1])
    sums = owners @ frames.sum(1)
    statistics = Statistics(segments, sums, owners @ (U @ frames), np.zeros_like(sums), 0.0)
    evidence = CentredStats.of(whiten(statistics, background, squares=False), slopes=True)
    return evidence, design.reshape(-1, RANK), residuals.ravel()


def test_an_ivector_is_the_ridge_regression_of_the_frames():
    rng = np.random.default_rng(4)
    extractor = Extractor.random(2 * N_STATES, N_FEATURES, RANK, rng)
    w = rng.normal(size=RANK)
    evidence, design, residuals = utterance(rng, random_background(rng), extractor.loadings, w, 9)

    expected = np.linalg.solve(np.eye(RANK) + design.T @ design, design.T @ residuals)
    np.testing.assert_allclose(extractor.ivector(evidence), expected, atol=1e-5)
    moved = multivariate_normal(cov=np.eye(len(design)) + design @ design.T).logpdf(residuals)
    still = multivariate_normal(cov=np.eye(len(design))).logpdf(residuals)
    assert extractor.expect([evidence]).log_likelihood == pytest.approx(moved - still, abs=1e-4)


def test_em_over_blocks_recovers_the_loadings_of_midpoints_and_slopes():
    rng = np.random.default_rng(5)
    background, truth = random_background(rng), rng.normal(size=(2 * N_STATES, N_FEATURES, RANK))
    truth[[0, N_STATES]] = 0
    data = [utterance(rng, background, truth, w, 20)[0] for w in rng.normal(size=(600, RANK))]
    extractor, history = Extractor.random(*truth.shape, rng), []
    for _ in range(6):
        sums = reduce(add, (extractor.expect(data[block::4]) for block in range(4)))
        assert sums.log_likelihood == pytest.approx(extractor.expect(data).log_likelihood)
        history.append(sums.log_likelihood)
        extractor = sums.maximise()

    assert (np.diff(history) > -1e-6 * history[-1]).all()
    found, wanted = (matrix.reshape(-1, RANK) for matrix in (extractor.loadings, truth))
    error = np.linalg.norm(found @ found.T - wanted @ wanted.T)
    assert error < 0.15 * np.linalg.norm(wanted @ wanted.T)


def scatter_in_blocks(vectors, speakers):
    return reduce(add, (Scatter.of(*block) for block in in_blocks(vectors, speakers, 5)))


def test_lda_agrees_with_scikit_learn():
    rng = np.random.default_rng(6)
    speakers = np.repeat(np.arange(30), 5)
    vectors = rng.normal(size=(30, 8))[speakers] + rng.normal(size=(150, 8)) @ rng.random((8, 8))
    lda = Lda.fit(scatter_in_blocks(vectors, speakers), 3, shrinkage=0)
    theirs = LinearDiscriminantAnalysis(n_components=3).fit(vectors, speakers).transform(vectors)
    theirs /= np.linalg.norm(theirs, axis=1, keepdims=True)
    np.testing.assert_allclose(np.abs(lda.project(vectors)), np.abs(theirs), atol=0.01)


def test_plda_recovers_both_covariances():
    rng = np.random.default_rng(7)
    speaker_axes, session_axes = rng.normal(size=(2, 6, 4))
    vectors, speakers = labelled_vectors(rng, 20000, speaker_axes, 2 * session_axes)
    plda = Plda.fit(scatter_in_blocks(vectors, speakers), shrinkage=0)
    back = np.linalg.inv(plda.axes)
    for found, axes in (
        (back * plda.between @ back.T, speaker_axes),
        (back @ back.T / 4, session_axes),
    ):
        assert np.linalg.norm(found - axes.T @ axes) < 0.05 * np.linalg.norm(axes.T @ axes)
    np.testing.assert_allclose(plda.mean, 5, atol=0.2)


def test_plda_scores_are_ratios_of_joint_densities():
    rng = np.random.default_rng(8)
    plda = Plda(rng.normal(size=3), rng.normal(size=(3, 3)), rng.uniform(0.2, 3, 3))
    back = np.linalg.inv(plda.axes)

    def one_speaker(vectors):
        n = len(vectors)
        shared = np.kron(np.ones((n, n)), back * plda.between @ back.T)
        covariance = shared + np.kron(np.eye(n), back @ back.T)
        return multivariate_normal(np.tile(plda.mean, n), covariance).logpdf(vectors.ravel())

    enrolment, tests = rng.normal(size=(1, 3)), rng.normal(size=(5, 1, 3))
    joint = np.array([one_speaker(np.vstack([enrolment, test])) for test in tests])
    expected = joint - one_speaker(enrolment) - [one_speaker(test) for test in tests]
    scores = [plda.as_model(enrolment[0]) @ plda.as_test(test[0]) for test in tests]
    np.testing.assert_allclose(scores, expected)


def test_fewer_vectors_than_values_still_give_finite_scores():
    rng = np.random.default_rng(9)
    vectors, speakers = labelled_vectors(rng, 5, *rng.normal(size=(2, 64, 64)))
    lda = Lda.fit(Scatter.of(vectors, speakers), 50)
    for rows in lda.project(vectors), vectors:
        plda = Plda.fit(Scatter.of(rows, speakers))
        assert np.isfinite([plda.as_model(rows[0]) @ plda.as_test(row) for row in rows]).all()


def test_an_even_supervector_gives_well_heard_states_one_length():
    sums = np.array([[3e3, 4e3], [0, -5e5], [0.02, 0], [0, 0]])
    whitened = Statistics(np.ones((4, 2)), sums, sums[::-1], np.zeros_like(sums), 0.0)
    midpoints = np.array([[0.6, 0.8], [0, -1], [0.01, 0], [0, 0]])
    found = even_supervector(whitened, relevance=2, slopes=True)
    np.testing.assert_allclose(2 * found, np.ravel([midpoints, midpoints[::-1]]), atol=1e-4)
    assert len(even_supervector(whitened, relevance=2, slopes=False)) == sums.size
