"""Mixtures as their definition has them: every Gaussian of every segment, in float64."""

import itertools

import numpy as np

from segvox.kernels.states import States, Statistics


def random_states(rng, n_states, n_features, max_duration, offset=0.0):
    shape = n_states, n_features
    return States(
        midpoints=offset + rng.normal(size=shape),
        slopes=0.3 * rng.normal(size=shape),
        variances=rng.uniform(0.3, 1.5, shape),
        weights=rng.dirichlet(np.full(n_states, 3.0)),
        durations=rng.dirichlet(np.full(max_duration, 3.0), n_states),
    )


def offsets_of(duration):
    return np.arange(duration) - (duration - 1) / 2


def sample_frames(rng, states, n_frames):
    segments = [np.empty((0, states.n_features))]
    while sum(map(len, segments)) < n_frames:
        state = rng.choice(states.n_states, p=states.weights)
        duration = 1 + rng.choice(states.max_duration, p=states.durations[state])
        line = states.midpoints[state] + np.outer(offsets_of(duration), states.slopes[state])
        segments.append(rng.normal(line, np.sqrt(states.variances[state])))
    return np.concatenate(segments)[:n_frames].astype(np.float32)


def segment_scores(states, search, frames, breaks=()):
    """The score of each state, for every (start, duration) that spans no break."""
    scores = {}
    for start, duration in itertools.product(range(len(frames)), range(1, states.max_duration + 1)):
        if start + duration > len(frames) or any(start < b < start + duration for b in breaks):
            continue
        means = states.midpoints + offsets_of(duration)[:, None, None] * states.slopes
        errors = frames[start : start + duration, None] - means
        terms = -0.5 * (errors**2 / states.variances + np.log(2 * np.pi * states.variances))
        chances = states.durations[:, duration - 1]
        if duration > 1:
            chances = np.where(chances < search.min_duration_probability, 0, chances)
        with np.errstate(divide="ignore"):
            prior = np.log(chances) + search.weight_scale * np.log(states.weights)
        scores[start, duration] = search.scale * terms.sum(axis=(0, 2)) + prior - search.penalty
    return scores


def best_path(scores, n_frames):
    """The score and the (start, duration, state) of each segment."""
    best = {0: (0.0, [])} | dict.fromkeys(range(1, n_frames + 1), (-np.inf, []))
    for (start, duration), of_states in sorted(scores.items()):
        score, path = best[start]
        if score + of_states.max() > best[start + duration][0]:
            segment = start, duration, of_states.argmax()
            best[start + duration] = score + of_states.max(), [*path, segment]
    return best[n_frames]


def segment_posteriors(scores, n_frames, beam=np.inf):
    """The log-likelihood, and each state's posterior for every (start, duration)."""
    forward, backward = np.full((2, n_frames + 1), -np.inf)
    forward[0] = backward[n_frames] = 0
    kept = {}
    for end, keys in itertools.groupby(sorted(scores, key=sum), key=sum):
        paths = {key: forward[key[0]] + scores[key] for key in keys}
        best = max(path.max() for path in paths.values())
        for key, path in paths.items():
            if path.max() >= best - beam:
                kept[key] = scores[key]
                forward[end] = np.logaddexp(forward[end], np.logaddexp.reduce(path))
    for (start, duration), of_states in sorted(kept.items(), reverse=True):
        onward = np.logaddexp.reduce(of_states) + backward[start + duration]
        backward[start] = np.logaddexp(backward[start], onward)
    return forward[-1], {
        key: np.exp(forward[key[0]] + of_states + backward[sum(key)] - forward[-1])
        for key, of_states in kept.items()
    }


def every_path(scores, n_frames, start=0):
    if start == n_frames:
        yield 0.0, []
    for (first, duration), of_states in scores.items():
        if first == start:
            for onward, path in every_path(scores, n_frames, start + duration):
                for state, score in enumerate(of_states):
                    yield score + onward, [(start, duration, state), *path]


def statistics_of(states, frames, log_likelihood, posteriors):
    segments = np.zeros(states.durations.shape)
    sums, moments, squares = np.zeros((3, *states.midpoints.shape))
    for (start, duration), posterior in posteriors.items():
        segment = frames[start : start + duration].astype(np.float64)
        segments[:, duration - 1] += posterior
        sums += np.outer(posterior, segment.sum(axis=0))
        moments += np.outer(posterior, offsets_of(duration) @ segment)
        squares += np.outer(posterior, (segment**2).sum(axis=0))
    return Statistics(segments, sums, moments, squares, log_likelihood)
