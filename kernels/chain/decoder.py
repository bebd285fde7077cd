"""Aligns frames to the graph of a text: Viterbi or forward-backward, with or without segments."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..compile.simd import aligned
from ..compile.simd_types import LANES
from ..emissions import segment_priors
from ..states import NoPathError, Search, longest_segments
from .graph import Graph
from .states import Chain, ChainStatistics
from .trellis import NEVER, Nodes, Sums
from .windows import ForwardPass


class _Decoded(NamedTuple):
    forward: ForwardPass
    log_likelihood: float
    ends: np.ndarray  # (N,): the posterior of ending in each node

    def add_to(self, into: ChainStatistics) -> np.ndarray:
        """Adds the statistics, and returns the node of each frame if the path is the best one."""
        sums = Sums(into.segments, into.sums, into.moments, into.squares, into.entries)
        return self.forward.go_back(self.ends, sums)


@dataclass(frozen=True)
class ChainDecoder:
    """Every method takes frames (T, D), the starts of their unbroken stretches, and a graph."""

    chain: Chain
    search: Search

    def log_likelihood(self, frames: np.ndarray, breaks: np.ndarray, graph: Graph) -> float:
        return self._forward(frames, breaks, graph).log_likelihood

    def path(self, frames: np.ndarray, breaks: np.ndarray, graph: Graph) -> np.ndarray:
        """Returns the node (T,) that emits each frame on the best path."""
        if self._summed:
            best = ChainDecoder(self.chain, replace(self.search, paths="viterbi"))
            return best.path(frames, breaks, graph)
        return self._forward(frames, breaks, graph).add_to(self.chain.no_statistics())

    def statistics(self, frames: np.ndarray, breaks: np.ndarray, graph: Graph) -> ChainStatistics:
        return self.add(self.chain.no_statistics(), frames, breaks, graph)

    def add(
        self, statistics: ChainStatistics, frames: np.ndarray, breaks: np.ndarray, graph: Graph
    ) -> ChainStatistics:
        """Adds an utterance into the very arrays of `statistics`, at no cost for unused states."""
        done = self._forward(frames, breaks, graph)
        done.add_to(statistics)
        return replace(statistics, log_likelihood=statistics.log_likelihood + done.log_likelihood)

    @property
    def _summed(self) -> bool:
        return self.search.paths == "forward-backward"

    def _forward(self, frames: np.ndarray, breaks: np.ndarray, graph: Graph) -> _Decoded:
        frames = np.require(frames, np.float32, ["C", "W"])
        self._check(frames, graph)
        longest = longest_segments(len(frames), breaks, self.chain.states.max_duration)
        nodes, beam = self._lay_out(graph), float(self.search.beam)
        forward = ForwardPass(frames, longest, nodes, graph.initial, self._summed, beam)
        scores = forward.final_scores
        best = scores.max(initial=NEVER)
        if best == NEVER:
            unpruned = replace(self.search, beam=math.inf, min_duration_probability=0.0)
            if unpruned == self.search:
                raise NoPathError(f"no path through its text lasts {len(frames)} frames")
            return ChainDecoder(self.chain, unpruned)._forward(frames, breaks, graph)
        ends = np.zeros(len(nodes.stay))
        if self._summed:
            ends[forward.last_band] = np.exp(scores - best)
        else:
            ends[forward.last_band][scores.argmax()] = 1
        return _Decoded(forward, float(best + np.log(ends.sum())), ends / ends.sum())

    def _check(self, frames: np.ndarray, graph: Graph) -> None:
        if frames.shape[1:] != (self.chain.states.n_features,):
            raise ValueError(f"frames are {frames.shape}, not (T, {self.chain.states.n_features})")
        if not np.isfinite(frames).all():
            raise ValueError("frames must be finite")
        if graph.states.min() < 0 or graph.states.max() >= len(self.chain.loops):
            raise ValueError(f"the graph names states beyond the chain's {len(self.chain.loops)}")
        if len(frames) < graph.shortest:
            raise NoPathError(f"it has {len(frames)} frames, and its text needs {graph.shortest:g}")

    def _lay_out(self, graph: Graph) -> Nodes:
        """Gathers the parameters of the graph's states alone, a node to each lane."""
        states = graph.links.states
        coefficients = _in_lanes(self._coefficients, states)
        constants = _in_lanes(self._constants, states)
        stay, leave = self._transitions.take(states, axis=1)
        return Nodes(coefficients, constants, stay, leave, graph.links)

    @cached_property
    def _transitions(self) -> np.ndarray:
        """Returns the log probabilities (2, states) of staying and of leaving."""
        with np.errstate(divide="ignore"):
            return np.log([self.chain.loops, 1 - self.chain.loops])

    @cached_property
    def _coefficients(self) -> np.ndarray:
        """Returns (states, G, D, K): z = y * first + second, A = -Σz² and B = Σ z * third."""
        states = self.chain.states
        factors = np.sqrt(self.search.scale / 2 / states.variances)
        kinds = [factors, -states.midpoints * factors]
        if states.max_duration > 1:
            kinds.append(2 * states.slopes * factors)
        return self.chain.by_state(np.stack(kinds, axis=-1, dtype=np.float32))

    @cached_property
    def _constants(self) -> np.ndarray:
        """Returns the part (states, G, τ) of a segment's score that does not depend on frames."""
        states, weights = self.chain.states, self.chain.by_state(self.chain.states.weights)
        shares = (weights / weights.sum(axis=1, keepdims=True)).ravel()
        # Each keeps its likeliest duration, so that a path through the text is likely to remain.
        likeliest = states.durations == states.durations.max(axis=1, keepdims=True)
        priors = segment_priors(replace(states, weights=shares), self.search, likeliest)
        per_frame = self.search.scale * np.log(2 * np.pi * states.variances).sum(axis=1) / 2
        constants = priors - np.outer(per_frame, np.arange(1, states.max_duration + 1))
        return self.chain.by_state(constants.astype(np.float32))


def _in_lanes(table: np.ndarray, states: np.ndarray) -> np.ndarray:
    gathered = table[states.reshape(-1, LANES)].transpose(0, *range(2, table.ndim + 1), 1)
    lanes = aligned(gathered.shape)
    lanes[...] = gathered
    return lanes
