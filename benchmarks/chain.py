"""Times a Baum-Welch pass against hmmlearn's, and a segmental pass against that, on one core.

A pass gathers the statistics of every utterance and updates the model. Nothing is pruned. The means
differ a little, since hmmlearn lets a path end in any state, and segvox only in the last.
"""

import logging
from collections.abc import Iterator

import numpy as np
from hmmlearn.hmm import GaussianHMM
from pages import print_figures
from threadpoolctl import threadpool_limits
from timing import best_times

from segvox.kernels.chain.decoder import ChainDecoder
from segvox.kernels.chain.graph import Graph
from segvox.kernels.chain.states import Chain, reestimate, with_segments
from segvox.kernels.estimation import Floors
from segvox.kernels.states import Search, States

N_STATES, N_UTTERANCES, MAX_DURATION, REPEATS = 40, 50, 15, 7


def generate(n_features: int) -> tuple[Chain, list[np.ndarray]]:
    """A row of states, neighbours overlapping as in speech, and utterances of about 3 s."""
    rng = np.random.default_rng(0)
    means = rng.normal(0, 2 / np.sqrt(n_features), (N_STATES, n_features)).cumsum(axis=0)
    states = States.gaussians(means, np.ones_like(means), np.ones(N_STATES))
    lengths = rng.integers(3, 13, (N_UTTERANCES, N_STATES))
    utterances = [rng.normal(means.repeat(row, axis=0)).astype(np.float32) for row in lengths]
    return Chain(states, np.full(N_STATES, 1 - 1 / lengths.mean())), utterances


def our_pass(chain: Chain, search: Search, utterances: list[np.ndarray]) -> Chain:
    decoder, statistics = ChainDecoder(chain, search), chain.no_statistics()
    graph, breaks = Graph.row(np.arange(N_STATES)), np.array([0])
    for frames in utterances:
        statistics = decoder.add(statistics, frames, breaks, graph)
    return reestimate(
        chain, statistics, ["midpoints", "slopes", "variances", "durations"], Floors()
    )


def hmmlearn_pass(chain: Chain, frames: np.ndarray, lengths: list[int]) -> GaussianHMM:
    peer = GaussianHMM(N_STATES, "diag", n_iter=1, init_params="", implementation="scaling")
    peer.startprob_ = np.eye(N_STATES)[0]
    peer.transmat_ = np.diag([*chain.loops[:-1], 1]) + np.diag(1 - chain.loops[:-1], 1)
    peer.means_, peer.covars_ = chain.states.midpoints, chain.states.variances
    return peer.fit(frames, lengths)


def compare(n_features: int) -> Iterator[tuple[str, str]]:
    hmm, utterances = generate(n_features)
    segmental = with_segments(hmm, MAX_DURATION, "counted", np.ones(N_STATES, bool))
    frames, lengths = np.concatenate(utterances, dtype=np.float64), [len(u) for u in utterances]
    summed = Search("forward-backward")
    times = best_times(
        {
            "hmmlearn": lambda: hmmlearn_pass(hmm, frames, lengths),
            "Baum-Welch": lambda: our_pass(hmm, summed, utterances),
            "segmental Viterbi": lambda: our_pass(segmental, Search(), utterances),
            "segmental forward-backward": lambda: our_pass(segmental, summed, utterances),
        },
        REPEATS,
    )
    peer, plain, viterbi, all_paths = times.values()
    theirs = hmmlearn_pass(hmm, frames, lengths).means_
    gap = abs(our_pass(hmm, summed, utterances).states.midpoints - theirs).max()
    yield (
        f"a Baum-Welch pass, {N_STATES} × {n_features}",
        f"{peer / plain:.1f}× hmmlearn, with means within {gap:.0e} of its",
    )
    yield (
        f"a segmental pass at τ = {MAX_DURATION}, over that",
        f"{viterbi / plain:.1f} by Viterbi, {all_paths / plain:.1f} with summed paths",
    )


def figures() -> Iterator[tuple[str, str]]:
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    for n_features in (13, 40):
        yield from compare(n_features)


if __name__ == "__main__":
    with threadpool_limits(1):
        print_figures(figures())
