"""A chain's states, and the steps of training that a mixture has no use for.

A chain has P states of G Gaussians each. Gaussian g of state p is row `p * G + g` of a `States`,
so that statistics, updates, MAP and shared scoring are a mixture's.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from ..estimation import Floors, Parameter, estimate, floored_shares, select, split_heaviest
from ..states import States, Statistics

DurationModel = Literal["counted", "uniform", "geometric"]

_FIRST_LOOP = 0.6
_LOOP_RANGE = (0.01, 0.99)  # a state that loops can always both stay and leave


@dataclass(frozen=True)
class ChainStatistics(Statistics):
    entries: np.ndarray  # (P,): how often each state was entered from another


@dataclass(frozen=True)
class Chain:
    states: States  # P * G rows; the weights of one state's Gaussians sum to 1
    loops: np.ndarray  # (P,): the probability that a state emits another segment

    @classmethod
    def flat(cls, n_states: int, mean: np.ndarray, variance: np.ndarray) -> Self:
        """An HMM whose states are all one and the same Gaussian."""
        means, variances = (np.tile(row, (n_states, 1)) for row in (mean, variance))
        states = States.gaussians(means, variances, np.ones(n_states))
        return cls(states, np.full(n_states, _FIRST_LOOP))

    @property
    def n_gaussians(self) -> int:
        return self.states.n_states // len(self.loops)

    def by_state(self, rows: np.ndarray) -> np.ndarray:
        """(P * G, ...) as (P, G, ...)."""
        return rows.reshape(len(self.loops), self.n_gaussians, *rows.shape[1:])

    def no_statistics(self) -> ChainStatistics:
        sums = (np.zeros(self.states.midpoints.shape) for _ in range(3))
        segments, entries = np.zeros(self.states.durations.shape), np.zeros(len(self.loops))
        return ChainStatistics(segments, next(sums), next(sums), next(sums), 0.0, entries)

    def take(self, chosen: np.ndarray) -> Self:
        """The states at some indices, in that order."""
        rows = self.by_state(np.arange(self.states.n_states))[chosen].ravel()
        return replace(self, states=select(self.states, rows), loops=self.loops[chosen])


def add_evenly(statistics: ChainStatistics, frames: np.ndarray, states: np.ndarray) -> None:
    """Deals frames out evenly to a row of one-Gaussian HMM states, to start training from."""
    positions = np.arange(len(frames)) * len(states) // max(len(frames), 1)
    np.add.at(statistics.segments, (states[positions], 0), 1.0)
    np.add.at(statistics.sums, states[positions], frames.astype(np.float64))
    np.add.at(statistics.squares, states[positions], np.square(frames, dtype=np.float64))
    np.add.at(statistics.entries, states[np.unique(positions)], 1.0)


def reestimate(
    chain: Chain, statistics: ChainStatistics, update: Collection[Parameter], floors: Floors
) -> Chain:
    """One EM update. Self-loops count as durations; a state that has none gets none."""
    states, loops = estimate(chain.states, statistics, {*update} - {"weights"}, floors), chain.loops
    counts = chain.by_state(statistics.segments.sum(axis=1))
    fed = chain.by_state(statistics.frames).sum(axis=1) >= floors.frames
    if "weights" in update:
        weights = floored_shares(counts, floors.share)
        weights = np.where(fed[:, None], weights, chain.by_state(states.weights))
        states = replace(states, weights=weights.ravel())
    if "durations" in update:
        looping = loops > 0
        leaves = np.divide(statistics.entries, counts.sum(axis=1), out=1 - loops, where=fed)
        loops = np.where(looping, np.clip(1 - leaves, *_LOOP_RANGE), 0.0)
        kept = np.repeat(looping, chain.n_gaussians)[:, None]
        states = replace(states, durations=np.where(kept, chain.states.durations, states.durations))
    return Chain(states, loops)


def with_gaussians(chain: Chain, n_gaussians: int) -> Chain:
    """Grows every state by splitting its heaviest Gaussians."""
    rows = chain.by_state(np.arange(chain.states.n_states))
    grown = [vars(split_heaviest(select(chain.states, own), n_gaussians)) for own in rows]
    states = States(**{name: np.concatenate([each[name] for each in grown]) for name in grown[0]})
    return replace(chain, states=states)


def with_segments(
    hmm: Chain, max_duration: int, durations: DurationModel, keeps_looping: np.ndarray
) -> Chain:
    """A segmental HMM from an HMM. The states of the mask, silence, go on looping over frames.

    Counted durations start uniform. Geometric ones are cut at τ and not renormalised.
    """
    loops = hmm.loops[:, None]
    table = np.full((len(loops), max_duration), 1 / max_duration)
    if durations == "geometric":
        table = (1 - loops) * loops ** np.arange(max_duration)
    table[keeps_looping] = np.arange(max_duration) == 0
    states = replace(hmm.states, durations=np.repeat(table, hmm.n_gaussians, axis=0))
    return Chain(states, np.where(keeps_looping, hmm.loops, 0.0))
