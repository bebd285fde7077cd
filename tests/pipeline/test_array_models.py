"""Segmental GMMs on plain arrays."""

import numpy as np
import pytest
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV

from segvox.pipeline import InputError, SegmentalGMM


def ramps(seed, n_segments=100):
    """Segments of four frames, which rise around +10 or fall around -10."""
    rng = np.random.default_rng(seed)
    signs = rng.choice([-1, 1], n_segments)
    line = (signs[:, None] * (10 + np.arange(4) - 1.5)).reshape(-1, 1)
    return line + rng.normal(0, 0.1, (len(line), 2)), signs


def test_it_finds_the_lines_that_made_the_frames():
    ubm = SegmentalGMM(states=2, max_duration=4, passes=8).fit([ramps(n)[0] for n in range(3)])
    order = np.argsort(ubm.midpoints_[:, 0])
    np.testing.assert_allclose(ubm.midpoints_[order], [[-10, -10], [10, 10]], atol=0.05)
    np.testing.assert_allclose(ubm.slopes_[order], [[-1, -1], [1, 1]], atol=0.05)
    frames, signs = ramps(9)
    assert (ubm.segment(frames).duration == 4).all()
    np.testing.assert_array_equal(ubm.predict(frames), order[(signs + 1) // 2].repeat(4))
    assert ubm.segment([frames[:2], frames[2:4]]).duration.values.tolist() == [2, 2]


def test_single_frames_give_scikit_learns_mixture():
    frames = ramps(0)[0]
    ours = SegmentalGMM(2, 1, paths="forward-backward", variance_floor=1e-6).fit(frames)
    theirs = GaussianMixture(2, covariance_type="diag", random_state=0).fit(frames)
    assert ours.score(frames) == pytest.approx(theirs.score(frames), abs=1e-3)


def test_scikit_learn_can_search_its_parameters():
    search = GridSearchCV(SegmentalGMM(states=2), {"max_duration": [1, 4]}, cv=2)
    assert search.fit([ramps(n)[0] for n in range(4)]).best_params_ == {"max_duration": 4}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda ubm: ubm.score(np.zeros((9, 3))), "3 features, and 2 are due"),
        (lambda ubm: ubm.score(np.zeros(9)), r"shape \(9,\)"),
        (lambda ubm: ubm.score([]), "no utterance"),
        (lambda ubm: ubm.adapt([np.ones((2, 2)), [[0, 0], [0, np.nan]]]), r"frame 1 of X\[1\]"),
        (lambda ubm: ubm.adapt(np.ones((9, 2)), relevence=1), "Did you mean `relevance`"),
        (lambda ubm: ubm.set_params(states=0).fit(np.ones((9, 2))), "`states` is 0"),
        (lambda ubm: SegmentalGMM().slopes_, "not fitted"),
    ],
)
def test_bad_input_is_explained(call, message):
    ubm = SegmentalGMM(states=2, passes=1).fit(ramps(0)[0])
    with pytest.raises(InputError, match=message):
        call(ubm)
