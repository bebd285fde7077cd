import itertools
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hmmlearn.hmm import GaussianHMM

from segvox.kernels.chain.decoder import ChainDecoder
from segvox.kernels.chain.graph import Graph
from segvox.kernels.chain.states import (
    Chain,
    add_evenly,
    reestimate,
    with_gaussians,
    with_segments,
)
from segvox.kernels.estimation import Floors
from segvox.kernels.states import NoPathError, Search, States

WHOLE = np.array([0])
PATHS = ["viterbi", "forward-backward"]
SUMS = ["segments", "sums", "moments", "squares", "entries"]
EVERYTHING = ["midpoints", "slopes", "variances", "weights", "durations"]


def random_chain(rng, n_states, n_gaussians=1, max_duration=1, n_features=3, looping=1.0):
    shape = (n_states * n_gaussians, n_features)
    states = States(
        rng.normal(size=shape),
        rng.normal(size=shape) * 0.3 * (max_duration > 1),
        rng.uniform(0.5, 2, shape),
        rng.dirichlet(np.ones(n_gaussians), n_states).ravel(),
        rng.dirichlet(np.ones(max_duration), shape[0]),
    )
    return Chain(states, rng.uniform(0.3, 0.8, n_states) * (rng.random(n_states) < looping))


def random_graph(rng, n_nodes, n_states, spacing):
    """Nodes `spacing` apart, with unreachable ones between, so that arcs cross vectors."""
    pairs = itertools.combinations(range(n_nodes), 2)
    arcs = np.array([(a, b) for a, b in pairs if b == a + 1 or rng.random() < 0.4], int)
    initial, final = np.zeros((2, n_nodes * spacing), bool)
    initial[::spacing], final[::spacing] = rng.random((2, n_nodes)) < 0.3
    initial[0] = final[-spacing] = True
    states = rng.integers(n_states, size=n_nodes * spacing)
    return Graph(states, arcs.reshape(-1, 2) * spacing, initial, final)


def speak(rng, chain, lengths, noise=1.0):
    """Frames from a row of one-Gaussian states, each held for its length."""
    states, pieces = chain.states, []
    for state, length in lengths:
        offsets = np.arange(length)[:, None] - (length - 1) / 2
        line = states.midpoints[state] + offsets * states.slopes[state]
        pieces.append(rng.normal(line, noise * np.sqrt(states.variances[state])))
    return np.concatenate(pieces).astype(np.float32)


def segment_score(states, search, row, frames):
    offsets = np.arange(len(frames))[:, None] - (len(frames) - 1) / 2
    errors = frames - states.midpoints[row] - offsets * states.slopes[row]
    variances = states.variances[row]
    probability = states.durations[row, len(frames) - 1]
    if probability < min(search.min_duration_probability, states.durations[row].max()):
        return -np.inf
    gaussian = -0.5 * (errors**2 / variances + np.log(2 * np.pi * variances)).sum()
    priors = np.log(probability) + search.weight_scale * np.log(states.weights[row])
    return search.scale * gaussian + priors - search.penalty


def all_paths(chain, search, graph, frames, breaks):
    """Every (score, [(node, row, start, end)]), literally."""

    def from_entry(node, start):
        state = graph.states[node]
        loop = chain.loops[state]
        onward = [(target, 1 - loop) for source, target in graph.arcs if source == node]
        onward += [(node, loop)] if loop else []
        limit = min(start + chain.states.max_duration, len(frames), *breaks[breaks > start])
        rows = range(state * chain.n_gaussians, (state + 1) * chain.n_gaussians)
        for row, end in itertools.product(rows, range(start + 1, limit + 1)):
            score = segment_score(chain.states, search, row, frames[start:end])
            if end == len(frames) and graph.final[node]:
                yield score + np.log(1 - loop), [(node, row, start, end)]
            for target, probability in onward if end < len(frames) else []:
                for rest, path in from_entry(target, end):
                    yield score + np.log(probability) + rest, [(node, row, start, end), *path]

    paths = [path for node in np.flatnonzero(graph.initial) for path in from_entry(node, 0)]
    return [path for path in paths if path[0] > -np.inf]


def expected_statistics(chain, graph, frames, weighted_paths):
    totals = chain.no_statistics()
    for weight, path in weighted_paths:
        for node in {node for node, *_ in path}:
            totals.entries[graph.states[node]] += weight
        for _, row, start, end in path:
            offsets = np.arange(end - start) - (end - start - 1) / 2
            totals.segments[row, end - start - 1] += weight
            totals.sums[row] += weight * frames[start:end].sum(axis=0)
            totals.moments[row] += weight * offsets @ frames[start:end]
            totals.squares[row] += weight * (frames[start:end] ** 2).sum(axis=0)
    return totals


@pytest.mark.parametrize("seed", range(60))
def test_both_decoders_equal_exhaustive_search(seed):
    rng = np.random.default_rng(seed)
    chain = random_chain(rng, 3, rng.integers(1, 3), rng.integers(1, 5), looping=0.6)
    graph = random_graph(rng, rng.integers(1, 5), 3, spacing=rng.choice([1, 7, 19]))
    frames = rng.normal(size=(rng.integers(1, 7), 3)).astype(np.float32)
    breaks = np.unique([0, rng.integers(len(frames)) * (seed % 3 == 0)])
    search = Search()
    if seed % 2:
        search = Search(scale=0.4, weight_scale=0.5, penalty=0.7, min_duration_probability=0.1)
    best, summed = (ChainDecoder(chain, replace(search, paths=paths)) for paths in PATHS)

    paths = all_paths(chain, search, graph, frames, breaks)
    paths = paths or all_paths(
        chain, replace(search, min_duration_probability=0), graph, frames, breaks
    )
    if not paths:
        for decoder in (best, summed):
            with pytest.raises(NoPathError):
                decoder.statistics(frames, breaks, graph)
        return

    total = np.logaddexp.reduce([score for score, _ in paths])
    found = summed.statistics(frames, breaks, graph)
    weighted = [(np.exp(score - total), path) for score, path in paths]
    wanted = expected_statistics(chain, graph, frames, weighted)
    assert found.log_likelihood == pytest.approx(total, abs=1e-4)
    for name in SUMS:
        np.testing.assert_allclose(getattr(found, name), getattr(wanted, name), atol=2e-4)

    top = max(score for score, _ in paths)
    found, nodes = best.statistics(frames, breaks, graph), summed.path(frames, breaks, graph)
    assert found.log_likelihood == pytest.approx(top, abs=1e-4)
    assert any(  # nodes that share a state can tie
        [node for node, _, start, end in path for _ in range(start, end)] == list(nodes)
        and all(np.allclose(getattr(found, name), getattr(sums, name), atol=1e-5) for name in SUMS)
        for score, path in paths
        if score > top - 1e-5
        for sums in [expected_statistics(chain, graph, frames, [(1.0, path)])]
    )


def test_hmm_agrees_with_hmmlearn():
    rng = np.random.default_rng(1)
    n = 40
    chain = random_chain(rng, n, n_features=13)
    frames = speak(rng, chain, [(state, rng.integers(1, 9)) for state in range(n)], noise=1.5)
    # hmmlearn lets a path end anywhere. One more state, which alone fits one more frame, ends it.
    far = np.full((1, 13), 100.0)
    peer = GaussianHMM(n + 1, "diag")
    peer.startprob_ = np.eye(n + 1)[0]
    peer.transmat_ = np.diag([*chain.loops, 1]) + np.diag(1 - chain.loops, 1)
    peer.means_ = np.vstack([chain.states.midpoints, far])
    peer.covars_ = np.vstack([chain.states.variances, np.full((1, 13), 1 / (2 * np.pi))])
    ended, graph = np.vstack([frames, far]), Graph.row(np.arange(n))

    score, posteriors = peer.score_samples(ended)
    found = ChainDecoder(chain, Search("forward-backward")).statistics(frames, WHOLE, graph)
    assert found.log_likelihood == pytest.approx(score, rel=1e-6)
    np.testing.assert_allclose(found.frames, posteriors[:-1, :n].sum(axis=0), atol=1e-4)
    np.testing.assert_allclose(found.sums, posteriors[:-1, :n].T @ frames, atol=1e-3)

    score, states = peer.decode(ended)
    viterbi = ChainDecoder(chain, Search())
    assert viterbi.log_likelihood(frames, WHOLE, graph) == pytest.approx(score, rel=1e-6)
    np.testing.assert_array_equal(viterbi.path(frames, WHOLE, graph), states[:-1])


@pytest.mark.parametrize("paths", PATHS)
def test_geometric_segments_without_slopes_equal_the_hmm_until_tau_binds(paths):
    rng = np.random.default_rng(2)
    hmm, graph = random_chain(rng, 20), Graph.row(np.arange(20))
    frames = speak(rng, hmm, [(state, 12 if state == 5 else 2) for state in range(20)], noise=0.5)
    wanted = ChainDecoder(hmm, Search(paths)).statistics(frames, WHOLE, graph)
    loose, tight = (
        ChainDecoder(
            with_segments(hmm, tau, "geometric", np.arange(20) > 0), Search(paths)
        ).statistics(frames, WHOLE, graph)
        for tau in (len(frames), 4)
    )
    assert loose.log_likelihood == pytest.approx(wanted.log_likelihood, abs=1e-3)
    np.testing.assert_allclose(loose.sums, wanted.sums, atol=1e-3)
    assert tight.log_likelihood < wanted.log_likelihood - 1


@pytest.mark.parametrize("paths", PATHS)
@pytest.mark.parametrize("max_duration", [1, 8])
def test_a_wide_beam_changes_nothing_and_a_narrow_one_still_ends(paths, max_duration):
    rng = np.random.default_rng(3)
    chain = random_chain(rng, 200, 1, max_duration, 12, looping=max_duration == 1)
    graph = Graph.row(np.arange(200))
    frames = speak(rng, chain, [(state, rng.integers(1, 8)) for state in range(200)])
    exact, wide, narrow = (
        ChainDecoder(chain, Search(paths, beam=beam)).statistics(frames, WHOLE, graph)
        for beam in (np.inf, 80, 0.5)
    )
    assert wide.log_likelihood == pytest.approx(exact.log_likelihood, abs=1e-6)
    np.testing.assert_allclose(wide.sums, exact.sums, atol=1e-5)
    assert narrow.log_likelihood <= exact.log_likelihood + 1e-6
    assert narrow.frames.sum() == pytest.approx(len(frames))
    np.testing.assert_allclose(narrow.entries, 1)


def test_a_beam_drops_a_path_that_starts_badly_unless_no_other_can_end():
    means = np.array([[0.0], [3.0], [9.0], [0.0]])
    chain = Chain(States.gaussians(means, np.ones((4, 1)), np.ones(4)), np.full(4, 0.5))
    frames, arcs = np.array([[0.0], [9.0]]), np.array([[0, 3], [1, 2]])
    either = Graph(np.arange(4), arcs, np.arange(4) < 2, np.arange(4) >= 2)
    assert list(ChainDecoder(chain, Search(beam=5)).path(frames, WHOLE, either)) == [1, 2]
    assert list(ChainDecoder(chain, Search(beam=4)).path(frames, WHOLE, either)) == [0, 3]
    only = replace(either, final=np.arange(4) == 2)
    assert list(ChainDecoder(chain, Search(beam=4)).path(frames, WHOLE, only)) == [1, 2]


@pytest.mark.parametrize("beam", [100, np.inf])
def test_memory_grows_with_the_frames_not_with_frames_times_text(beam):
    rng = np.random.default_rng(4)
    chain = random_chain(rng, 50, n_features=12)
    decoder = ChainDecoder(chain, Search(beam=beam))
    peaks = []
    for n_nodes in (20, 2000, 4000):  # the first compiles
        states = np.arange(n_nodes) % 50
        frames = speak(rng, chain, [(state, 2) for state in states], noise=0.3)
        tracemalloc.start()
        path = decoder.path(frames, WHOLE, Graph.row(states))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        np.testing.assert_array_equal(path, np.arange(2 * n_nodes) // 2)
    assert peaks[2] < 2.2 * peaks[1]


def test_features_far_from_zero_keep_their_precision():
    rng = np.random.default_rng(5)
    chain, graph = random_chain(rng, 5, 2, 4), Graph.row(np.arange(5))
    frames = rng.normal(size=(15, 3))
    moved = replace(chain, states=replace(chain.states, midpoints=chain.states.midpoints + 1e4))
    near = ChainDecoder(chain, Search()).log_likelihood(frames, WHOLE, graph)
    far = ChainDecoder(moved, Search()).log_likelihood(frames + 1e4, WHOLE, graph)
    assert far == pytest.approx(near, abs=0.05)


def test_what_has_no_path_is_refused():
    chain = random_chain(np.random.default_rng(6), 4, max_duration=2, looping=0)
    decoder, graph = ChainDecoder(chain, Search(beam=50)), Graph.row(np.arange(4))
    for n_frames, reason in [(0, "needs 4"), (3, "needs 4"), (9, "lasts 9"), (40, "lasts 40")]:
        with pytest.raises(NoPathError, match=reason):
            decoder.statistics(np.zeros((n_frames, 3)), WHOLE, graph)
    with pytest.raises(ValueError, match="finite"):
        decoder.statistics(np.full((6, 3), np.nan), WHOLE, graph)
    with pytest.raises(ValueError, match="beyond"):
        decoder.statistics(np.zeros((6, 3)), WHOLE, Graph.row(np.arange(5)))


def train(chain, search, utterances, graph, n_passes):
    objective = []
    for _ in range(n_passes):
        decoder, statistics = ChainDecoder(chain, search), chain.no_statistics()
        for frames in utterances:
            statistics = decoder.add(statistics, frames, WHOLE, graph)
        objective.append(statistics.log_likelihood)
        chain = reestimate(chain, statistics, EVERYTHING, Floors())
    assert (np.diff(objective) > -1e-2).all()
    return chain, objective[-1]


@pytest.mark.parametrize("paths", PATHS)
def test_training_from_a_flat_start_climbs_to_the_true_parameters(paths):
    rng = np.random.default_rng(7)
    truth, graph = random_chain(rng, 4, 1, 8, n_features=20), Graph.row(np.arange(4))
    lengths = rng.integers(3, 8, size=(200, 4))
    utterances = [speak(rng, truth, enumerate(row)) for row in lengths]

    hmm = Chain.flat(4, np.zeros(20), np.ones(20))
    even = hmm.no_statistics()
    for frames in utterances:
        add_evenly(even, frames, graph.states)
    hmm = reestimate(hmm, even, EVERYTHING, Floors())
    hmm, one = train(hmm, Search(paths), utterances, graph, 4)
    np.testing.assert_allclose(1 / (1 - hmm.loops), lengths.mean(axis=0), atol=0.2)
    assert train(with_gaussians(hmm, 3), Search(paths), utterances, graph, 5)[1] > one + 100

    segmental = with_segments(hmm, 8, "counted", np.ones(4, bool))
    states = train(segmental, Search(paths), utterances, graph, 4)[0].states
    np.testing.assert_allclose(states.midpoints, truth.states.midpoints, atol=0.2)
    np.testing.assert_allclose(states.slopes, truth.states.slopes, atol=0.12)
    np.testing.assert_allclose(states.variances, truth.states.variances, rtol=0.2)
    np.testing.assert_allclose(states.durations, [[0, 0, *[0.2] * 5, 0]] * 4, atol=0.1)
