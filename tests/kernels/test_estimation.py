from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import norm

from segvox.kernels import scoring
from segvox.kernels.estimation import (
    Floors,
    Parameter,
    estimate,
    floored_shares,
    reseed,
    split_heaviest,
)
from segvox.kernels.mixture import Mixture
from segvox.kernels.states import Search, States

EVERYTHING = get_args(Parameter)


def random_states(rng, n_states=4, n_features=3, max_duration=5):
    shape = n_states, n_features
    return States(
        rng.normal(0, 6, shape),
        rng.normal(0, 0.7, shape),
        rng.uniform(0.1, 0.3, shape),
        rng.dirichlet(np.full(n_states, 20)),
        rng.dirichlet(np.full(max_duration, 20), n_states),
    )


def offsets(duration):
    return (np.arange(duration) - (duration - 1) / 2)[:, None]


def generate(states, rng, n_segments):
    """Frames, and the first frame of each segment."""
    segments = []
    for state in rng.choice(states.n_states, n_segments, p=states.weights):
        duration = 1 + rng.choice(states.max_duration, p=states.durations[state])
        line = states.midpoints[state] + offsets(duration) * states.slopes[state]
        segments.append(rng.normal(line, np.sqrt(states.variances[state])))
    starts = np.cumsum([0, *map(len, segments[:-1])])
    return np.concatenate(segments).astype(np.float32), starts


def frame_by_frame(states, frames, alignment, weight_scale):
    total = 0.0
    for start, duration, state in zip(
        alignment.starts, alignment.durations, alignment.states, strict=True
    ):
        line = states.midpoints[state] + offsets(duration) * states.slopes[state]
        segment = frames[start : start + duration]
        total += norm.logpdf(segment, line, np.sqrt(states.variances[state])).sum()
        total += np.log(states.durations[state, duration - 1])
        total += weight_scale * np.log(states.weights[state])
    return total


def test_training_recovers_the_parameters_of_generated_data():
    rng = np.random.default_rng(0)
    truth = random_states(rng)
    frames, _ = generate(truth, rng, 8000)
    states = States(
        truth.midpoints + rng.normal(0, 0.5, truth.midpoints.shape),
        np.zeros_like(truth.slopes),
        np.ones_like(truth.variances),
        np.full(4, 1 / 4),
        np.full((4, 5), 1 / 5),
    )
    for _ in range(20):
        statistics = Mixture(states, Search("forward-backward")).statistics(frames)
        states = estimate(states, statistics, EVERYTHING, Floors())
    for name, tolerance in zip(EVERYTHING, (0.03, 0.03, 0.02, 0.02, 0.04), strict=True):
        np.testing.assert_allclose(getattr(states, name), getattr(truth, name), atol=tolerance)


@pytest.mark.parametrize("paths", ["viterbi", "forward-backward"])
@pytest.mark.parametrize("seed", range(6))
def test_the_objective_never_falls_whatever_is_updated_or_floored(paths, seed):
    rng = np.random.default_rng(seed)
    frames, _ = generate(random_states(rng), rng, 150)
    states = random_states(rng, n_states=9)
    search = Search(paths, scale=rng.choice([0.3, 1]), weight_scale=2.0, penalty=rng.normal())
    floors, objective = Floors(variance=0.1, share=0.1, frames=3), []
    for _ in range(10):
        statistics = Mixture(states, search).statistics(frames)
        objective.append(statistics.log_likelihood / len(frames))
        update = [name for name in EVERYTHING if rng.random() < 0.7]
        states = estimate(states, statistics, update, floors)
    assert np.diff(objective).min() > -1e-4
    assert objective[-1] > objective[0] + 1


def test_floored_shares_are_the_likeliest_that_respect_the_floor():
    counts = np.array([100.0, 30, 4.5, 1, 0])
    best = minimize(
        lambda p: -counts @ np.log(p) / counts.sum(),
        np.full(5, 0.2),
        bounds=[(0.05, 1)] * 5,
        constraints={"type": "eq", "fun": lambda p: p.sum() - 1},
        tol=1e-12,
    )
    np.testing.assert_allclose(floored_shares(counts, 0.25), best.x, atol=1e-5)


def test_map_moves_a_state_by_its_share_of_the_evidence_and_keeps_unused_ones():
    prior = States(
        np.array([[0.0], [1e3]]),
        np.ones((2, 1)),
        np.ones((2, 1)),
        np.full(2, 0.5),
        np.eye(3)[[2, 2]],
    )
    statistics = Mixture(prior, Search()).statistics(np.float32([[0], [2], [4]]))
    update = ["midpoints", "slopes"]
    adapted = estimate(prior, statistics, update, Floors(), relevance=3, slope_relevance=6)
    np.testing.assert_allclose(adapted.midpoints, [[6 / 6], [1e3]], atol=1e-4)
    np.testing.assert_allclose(adapted.slopes, [[(4 + 6) / (2 + 6)], [1]], atol=1e-4)
    plain = estimate(prior, statistics, update, Floors())
    np.testing.assert_allclose(plain.midpoints, [[2], [1e3]], atol=1e-4)
    np.testing.assert_allclose(plain.slopes, [[2], [1]], atol=1e-4)


@pytest.mark.parametrize("update", [EVERYTHING[:1], EVERYTHING[:2], EVERYTHING[2:], EVERYTHING])
@pytest.mark.parametrize("offset", [0, 10_000])
def test_scores_from_statistics_equal_scores_frame_by_frame(update, offset):
    rng = np.random.default_rng(1)
    background = random_states(rng)
    background = replace(background, midpoints=background.midpoints + offset)
    voice = replace(background, midpoints=background.midpoints + rng.normal(0, 0.3, (4, 3)))
    enrolment, test = (generate(voice, rng, 60)[0] for _ in range(2))
    mixture = Mixture(background, Search(weight_scale=1.5))
    enrolled, evidence = (
        scoring.whiten(mixture.statistics(frames), background, squares=True)
        for frames in (enrolment, test)
    )
    shifted = estimate(scoring.origin(background), enrolled, update, Floors(), relevance=4)
    speaker = estimate(background, mixture.statistics(enrolment), update, Floors(), relevance=4)

    model = scoring.model_vector(shifted, background, update, 1.5)
    score = model @ scoring.statistics_vector(evidence, update)

    path = mixture.align(test)
    ratio = frame_by_frame(speaker, test, path, 1.5) - frame_by_frame(background, test, path, 1.5)
    assert score == pytest.approx(ratio / len(test), abs=1e-5)
    displaced = scoring.displace(background, shifted)
    np.testing.assert_allclose(displaced.variances, speaker.variances, rtol=1e-5)


def test_splitting_keeps_the_mean_and_takes_the_heaviest_first():
    states = random_states(np.random.default_rng(2))
    for size in (5, 8, 21):
        grown = split_heaviest(states, size)
        assert len(np.unique(grown.midpoints, axis=0)) > 4 and grown.n_states == size
        np.testing.assert_allclose(
            grown.weights @ grown.midpoints, states.weights @ states.midpoints
        )
    assert split_heaviest(states, 5).weights[-1] == states.weights.max() / 2


def test_reseeding_replaces_the_starved_states_alone():
    states = random_states(np.random.default_rng(3))
    reseeded = reseed(states, np.array([False, True, False, False]))
    distances = np.abs(reseeded.midpoints[:, None] - states.midpoints).max(axis=2)
    assert set(distances.argmin(axis=1)) == {0, 2, 3}
    assert reseeded.n_states == 4 and reseeded.weights.sum() == pytest.approx(1)
