import pickle
import tracemalloc
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import mixture_reference as reference
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mixture_reference import random_states, sample_frames

from segvox.kernels.mixture import Mixture, forward_backward
from segvox.kernels.states import Search, States

SUMMED = Search(paths="forward-backward")
KERNELS = [(4, Search()), (4, SUMMED), (1, SUMMED)]
each_kernel = pytest.mark.parametrize(("max_duration", "search"), KERNELS)
examples = settings(deadline=None, derandomize=True, database=None, max_examples=60)


@st.composite
def cases(draw, state_counts, max_durations, max_frames):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = state_counts, [1, 2, 13, 16, 19, 40], max_durations
    states = random_states(rng, *(draw(st.sampled_from(sizes)) for sizes in shape))
    if draw(st.integers(0, 4)) == 4:
        states = replace(states, slopes=0 * states.slopes)
    search = Search(
        scale=draw(st.sampled_from([1.0, 0.2])),
        weight_scale=draw(st.sampled_from([1.0, 0.0, 2.5])),
        penalty=draw(st.sampled_from([0.0, -10.0, 3.0, 100.0])),
        min_duration_probability=draw(st.sampled_from([0.0, 0.15])),
    )
    frames = sample_frames(rng, states, rng.integers(1, max_frames + 1))
    return states, search, frames, rng.integers(len(frames), size=draw(st.integers(0, 2)))


tiny_cases = cases([1, 2, 3], [1, 2, 3, 7], max_frames=6)
larger_cases = cases([1, 5, 16, 37, 64, 65, 130], [1, 2, 5, 15, 30], max_frames=60)


def assert_close(found, expected, tolerance=3e-4):
    assert found.log_likelihood == pytest.approx(expected.log_likelihood, rel=3e-6, abs=1e-4)
    for name in ["segments", "sums", "moments", "squares"]:
        wanted = getattr(expected, name)
        atol = tolerance * max(1, abs(wanted).max())
        np.testing.assert_allclose(getattr(found, name), wanted, rtol=0, atol=atol, err_msg=name)


def assert_best_path(states, search, frames, breaks, score, path):
    mixture = Mixture(states, search)
    found = mixture.align(frames, breaks)
    assert list(zip(found.starts, found.durations, found.states, strict=True)) == path
    assert found.log_likelihood == mixture.log_likelihood(frames, breaks)
    posteriors = {(start, length): np.eye(states.n_states)[state] for start, length, state in path}
    expected = reference.statistics_of(states, frames, score, posteriors)
    assert_close(mixture.statistics(frames, breaks), expected, tolerance=1e-12)


def assert_literal_sum(states, search, frames, breaks=()):
    scores = reference.segment_scores(states, search, frames, breaks)
    summed = reference.segment_posteriors(scores, len(frames), search.beam)
    mixture = Mixture(states, replace(search, paths="forward-backward"))
    found = mixture.statistics(frames, breaks)
    assert_close(found, reference.statistics_of(states, frames, *summed))
    assert found.frames.sum() == pytest.approx(len(frames), rel=1e-5)
    assert found.log_likelihood == pytest.approx(mixture.log_likelihood(frames, breaks), rel=1e-12)


def without_ties(states, search):
    """Without slopes, one state's segments of 2 + 3 frames score the same as of 3 + 2."""
    if states.slopes.any() or states.max_duration == 1:
        return states, search
    return replace(states, slopes=states.slopes + 0.5), search


@examples
@given(tiny_cases)
def test_best_path_is_that_of_exhaustive_search(case):
    states, search = without_ties(*case[:2])
    frames, breaks = case[2:]
    scores = reference.segment_scores(states, search, frames, breaks)
    assert_best_path(
        states, search, frames, breaks, *max(reference.every_path(scores, len(frames)))
    )


@examples
@given(larger_cases)
def test_best_path_is_that_of_the_literal_recursion(case):
    states, search = without_ties(*case[:2])
    frames, breaks = case[2:]
    scores = reference.segment_scores(states, search, frames, breaks)
    assert_best_path(states, search, frames, breaks, *reference.best_path(scores, len(frames)))


@examples
@given(tiny_cases)
def test_forward_backward_is_exhaustive_summation(case):
    states, search, frames, breaks = case
    paths = list(reference.every_path(reference.segment_scores(*case), len(frames)))
    total = np.logaddexp.reduce([score for score, _ in paths])
    posteriors = defaultdict(lambda: np.zeros(states.n_states))
    for score, path in paths:
        for start, duration, state in path:
            posteriors[start, duration][state] += np.exp(score - total)
    found = Mixture(states, replace(search, paths="forward-backward")).statistics(frames, breaks)
    assert_close(found, reference.statistics_of(states, frames, total, posteriors))


@examples
@given(larger_cases)
def test_forward_backward_is_the_literal_recursion(case):
    assert_literal_sum(*case)


@pytest.mark.parametrize("max_duration", [1, 3, 18])
@pytest.mark.parametrize("breaks", [[], [1, 286, 700, 701]])
def test_utterances_of_many_windows(max_duration, breaks):
    rng = np.random.default_rng(max_duration)
    states = random_states(rng, 5, 3, max_duration)
    frames = sample_frames(rng, states, 1000 if max_duration > 1 else 4000)
    assert_literal_sum(states, Search(scale=0.2 if breaks else 1.0), frames, breaks)
    scores = reference.segment_scores(states, Search(), frames, breaks)
    assert_best_path(states, Search(), frames, breaks, *reference.best_path(scores, len(frames)))


@pytest.mark.parametrize("max_duration", [4, 30])
def test_a_model_too_large_to_keep_many_frames_terms(max_duration, monkeypatch):
    monkeypatch.setattr(forward_backward, "MOST_TERMS", 1)
    rng = np.random.default_rng(0)
    states = random_states(rng, 3, 11, max_duration)  # no other test leaves such a workspace
    assert_literal_sum(states, Search(scale=0.02), sample_frames(rng, states, 300), breaks=[130])


def test_the_last_frame_can_decide_the_first_segment():
    """If all segments but one must last two frames, the way back never forgets its start."""
    rng = np.random.default_rng(0)
    states = replace(random_states(rng, 2, 1, 2), durations=np.array([[1e-200, 1.0]] * 2))
    frames = sample_frames(rng, states, 2601)
    assert_literal_sum(states, Search(scale=0.01), frames, breaks=[2001])


def test_a_beam_drops_durations_from_the_sum_and_never_the_best_path():
    rng = np.random.default_rng(0)
    states = random_states(rng, 9, 3, 5)
    frames, narrow = sample_frames(rng, states, 80), replace(SUMMED, beam=1.0)
    assert_literal_sum(states, narrow, frames)
    best, some, every = (
        Mixture(states, search).log_likelihood(frames) for search in [Search(), narrow, SUMMED]
    )
    assert Mixture(states, Search(beam=1.0)).log_likelihood(frames) == best < some < every - 1


def test_a_beam_of_nothing_leaves_a_gmm_its_best_components():
    rng = np.random.default_rng(0)
    states = random_states(rng, 70, 3, 1)
    frames = sample_frames(rng, states, 200)
    found = Mixture(states, replace(SUMMED, beam=0.0)).statistics(frames)
    assert_close(found, Mixture(states, Search()).statistics(frames), tolerance=1e-6)


@pytest.mark.filterwarnings("ignore:.*did not converge")
def test_soft_counts_give_the_step_of_scikit_learn():
    from sklearn.mixture import GaussianMixture

    rng = np.random.default_rng(0)
    states = random_states(rng, 70, 13, 1)
    frames = sample_frames(rng, states, 5000)
    start = {"means_init": states.midpoints, "precisions_init": 1 / states.variances}
    options = {"covariance_type": "diag", "max_iter": 1, "reg_covar": 0, "init_params": "random"}
    peer = GaussianMixture(70, weights_init=states.weights, **start, **options)
    peer.fit(frames.astype(np.float64))
    found = Mixture(states, SUMMED).statistics(frames)
    means = found.sums / found.segments
    assert found.log_likelihood / 5000 == pytest.approx(peer.lower_bound_, abs=1e-5)
    np.testing.assert_allclose(found.frames / 5000, peer.weights_, atol=2e-6)
    np.testing.assert_allclose(means, peer.means_, atol=3e-4)
    np.testing.assert_allclose(found.squares / found.segments - means**2, peer.covariances_, 1e-3)


@each_kernel
def test_features_offset_by_ten_thousand(max_duration, search):
    rng = np.random.default_rng(0)
    far = random_states(rng, 20, 19, max_duration, offset=1e4)
    frames = sample_frames(rng, far, 500)
    found = Mixture(far, search).statistics(frames)
    counts = found.frames[:, None]
    sums = found.sums - 1e4 * counts
    found = replace(found, sums=sums, squares=found.squares - 2e4 * sums - 1e8 * counts)
    near = Mixture(replace(far, midpoints=far.midpoints - 1e4), search)
    assert_close(found, near.statistics(frames - 1e4), tolerance=2e-5)


@each_kernel
@pytest.mark.parametrize("level", [0.0, -50.0, 1e6])
def test_constant_frames_and_identical_states_keep_every_frame(max_duration, search, level):
    shape = 70, 5
    durations = np.full((70, max_duration), 1 / max_duration)
    states = States(*np.zeros((2, *shape)), np.full(shape, 1e-8), np.full(70, 1 / 70), durations)
    found = Mixture(states, search).statistics(np.full((700, 5), level))
    assert all(np.isfinite(values).all() for values in vars(found).values())
    assert found.frames.sum() == pytest.approx(700, rel=1e-4)


@each_kernel
def test_states_without_weight_get_nothing(max_duration, search):
    rng = np.random.default_rng(0)
    states = random_states(rng, 3, 2, max_duration)
    frames = sample_frames(rng, states, 100)
    states = replace(states, weights=np.array([0.5, 0, 0.5]))
    found = Mixture(states, replace(search, weight_scale=0.0)).statistics(frames)
    assert found.frames[1] == 0 < found.frames[0]


@each_kernel
def test_total_statistics_are_the_sum_over_utterances(max_duration, search):
    rng = np.random.default_rng(0)
    states = random_states(rng, 37, 5, max_duration)
    mixture, frames = Mixture(states, search), sample_frames(rng, states, 5000)
    lengths = [3, 0, 1500, 1, 2000, 900, 5000, 7]
    utterances = [(frames[5000 - n :], np.array([n // 2]) if n % 2 else None) for n in lengths]
    each = [mixture.statistics(*utterance) for utterance in utterances]
    total = sum(each, mixture.total_statistics([]))
    assert_close(mixture.total_statistics(iter(utterances)), total, tolerance=1e-5)
    plain = mixture.total_statistics(utterances, squares=False)
    assert_close(plain, replace(total, squares=0 * total.squares), tolerance=1e-5)


@each_kernel
def test_results_are_the_same_bytes_in_any_order_thread_or_copy(max_duration, search):
    rng = np.random.default_rng(0)
    states = random_states(rng, 70, 7, max_duration)
    mixture = Mixture(states, search)
    utterances = [sample_frames(rng, states, n) for n in [700, 2, 50, 333]] * 4
    expected = [pickle.dumps(mixture.statistics(frames)) for frames in utterances]
    with ThreadPoolExecutor(3) as pool:
        found = pool.map(pickle.loads(pickle.dumps(mixture)).statistics, utterances[::-1])
    assert [pickle.dumps(each) for each in found] == expected[::-1]


@each_kernel
def test_memory_grows_by_a_few_numbers_a_frame(max_duration, search):
    rng = np.random.default_rng(0)
    mixture = Mixture(random_states(rng, 100, 2, max_duration), search)
    frames = rng.normal(size=(200_000, 2)).astype(np.float32)
    mixture.statistics(frames[:1])
    tracemalloc.start()
    mixture.statistics(frames)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 32 * len(frames)


@each_kernel
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e30])
@pytest.mark.parametrize("place", [0, 400, 899])
def test_bad_frames_are_refused_and_leave_no_trace(max_duration, search, value, place):
    rng = np.random.default_rng(0)
    states = random_states(rng, 5, 3, max_duration)
    mixture, frames = Mixture(states, search), sample_frames(rng, states, 900)
    before, spoilt = pickle.dumps(mixture.statistics(frames[:301])), frames.copy()
    spoilt[place, 1] = value
    with pytest.raises(ValueError, match="no path" if value == 1e30 else f"frame {place} of 900"):
        mixture.statistics(spoilt)
    assert pickle.dumps(mixture.statistics(frames[:301])) == before


@pytest.mark.parametrize("search", [Search(), SUMMED])
def test_what_cannot_be_decoded_is_refused(search):
    states = random_states(np.random.default_rng(0), 2, 3, 2)
    pairs = Mixture(replace(states, durations=np.array([[0.0, 1.0]] * 2)), search)
    assert pairs.statistics(np.zeros((900, 3))).segments.sum(axis=0) == pytest.approx(
        [0, 450], rel=1e-5, abs=1e-6
    )
    with pytest.raises(ValueError, match="no path"):
        pairs.statistics(np.zeros((5, 3)))
    with pytest.raises(ValueError, match=r"shape \(4, 2\), not \(T, 3\)"):
        pairs.statistics(np.zeros((4, 2)))
    with pytest.raises(ValueError, match="breaks run from 2 to 9"):
        pairs.statistics(np.zeros((4, 3)), np.array([2, 9]))
    with pytest.raises(ValueError, match="floor"):
        Mixture(replace(states, variances=0 * states.variances), search)
    with pytest.raises(ValueError, match="slopes are not all finite"):
        Mixture(replace(states, slopes=np.nan * states.slopes), search)
    with pytest.raises(ValueError, match="shapes disagree"):
        Mixture(replace(states, weights=np.ones(3)), search)
