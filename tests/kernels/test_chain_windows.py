import tracemalloc

import numpy as np
import pytest

from segvox.kernels.chain import windows
from segvox.kernels.chain.decoder import ChainDecoder
from segvox.kernels.chain.graph import Graph
from segvox.kernels.chain.states import Chain
from segvox.kernels.states import Search, States

N_STATES, N_GAUSSIANS, N_FEATURES = 30, 4, 3


def long_utterance(n_nodes, max_duration):
    """A chain, and frames along a row of nodes, some of which may be skipped."""
    rng = np.random.default_rng(0)
    shape = (N_STATES * N_GAUSSIANS, N_FEATURES)
    states = States(
        rng.normal(size=shape),
        rng.normal(size=shape) * 0.1,
        rng.uniform(0.5, 2, shape),
        np.full(shape[0], 1 / shape[0]),
        rng.dirichlet(np.ones(max_duration), shape[0]),
    )
    row = Graph.row(rng.integers(N_STATES, size=n_nodes))
    skips = np.arange(0, n_nodes - 40, 50)[:, None] + [0, 40]
    graph = Graph(row.states, np.vstack([row.arcs, skips]), row.initial, row.final)
    frames = rng.normal(np.repeat(states.midpoints[row.states * N_GAUSSIANS], 3, axis=0), 0.5)
    return Chain(states, np.full(N_STATES, 0.4)), frames.astype(np.float32), graph


@pytest.mark.parametrize("paths", ["viterbi", "forward-backward"])
@pytest.mark.parametrize("beam", [30, np.inf])
@pytest.mark.parametrize(("n_nodes", "max_duration"), [(1300, 1), (1300, 4), (60, 2)])
def test_windows_give_the_bits_of_one_whole_trellis(
    monkeypatch, paths, beam, n_nodes, max_duration
):
    chain, frames, graph = long_utterance(n_nodes, max_duration)
    decoder, breaks = ChainDecoder(chain, Search(paths, beam=beam)), np.array([0, 31, 100])
    results = []
    for window_bytes in (2**40, 0):
        monkeypatch.setattr(windows, "WINDOW_BYTES", window_bytes)
        statistics = decoder.statistics(frames, breaks, graph)
        results.append(vars(statistics) | {"path": decoder.path(frames, breaks, graph)})
    np.testing.assert_equal(*results)
    assert statistics.frames.sum() == pytest.approx(len(frames))


def test_two_minutes_of_a_segmental_hmm_take_under_100_megabytes():
    chain, frames, graph = long_utterance(4000, 15)
    decoder, breaks = ChainDecoder(chain, Search()), np.array([0])
    decoder.path(frames[:2], breaks, Graph.row(np.arange(2)))  # compiles
    tracemalloc.start()
    decoder.statistics(frames, breaks, graph)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
