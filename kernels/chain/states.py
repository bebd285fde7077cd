"""A chain's states, and the steps of training that a mixture has no use for.

A chain has P states of G Gaussians each. Gaussian g of state p is row `p * G + g` of a `States`,
so that statistics, updates, MAP and shared scoring are a mixture's.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from ..estimation import Floors, Parameter, estimate, select, split_heaviest
from ..states import States, Statistics

DurationModel = Literal["counted", "uniform", "geometric"]

_FIRST_LOOP = 0.6
_LOOP_RANGE = (0.01, 0.99)  # a state that loops can always both stay and leave


@dataclass(frozen=True)
class ChainStatistics(Statistics):
    entries: np.ndarray  # (P,): how often each state was entered from another


@dataclass(frozen=True)
class Chain:
    states: States  # P * G rows; a weight counts relative to the others of its state
    loops: np.ndarray  # (P,): the probability that a state emits another segment

    @classmethod
    def flat(cls, n_states: int, mean: np.ndarray, variance: np.ndarray) -> Self:
        """Makes a flat start: an HMM whose states are all the same Gaussian."""
        means, variances = (np.tile(row, (n_states, 1)) for row in (mean, variance))
        states = States.gaussians(means, variances, np.full(n_states, 1 / n_states))
        return cls(states, np.full(n_states, _FIRST_LOOP))

    @property
    def n_gaussians(self) -> int:
        return self.states.n_states // len(self.loops)

    def by_state(self, rows: np.ndarray) -> np.ndarray:
        """Reshapes (P * G, ...) to (P, G, ...)."""
        return rows.reshape(len(self.loops), self.n_gaussians, *rows.shape[1:])

    def no_statistics(self) -> ChainStatistics:
        sums, moments, squares = (np.zeros(self.states.midpoints.shape) for _ in range(3))
        segments, entries = np.zeros(self.states.durations.shape), np.zeros(len(self.loops))
        return ChainStatistics(segments, sums, moments, squares, 0.0, entries)

    def take(self, chosen: np.ndarray) -> Self:
        """Returns the chain of the states at some indices, in that order."""
        rows = self.by_state(np.arange(self.states.n_states))[chosen].ravel()
        states = select(self.states, rows)
        states = replace(states, weights=states.weights / states.weights.sum())
        return replace(self, states=states, loops=self.loops[chosen])


def add_evenly(statistics: ChainStatistics, frames: np.ndarray, states: np.ndarray) -> None:
    """Deals frames out evenly to a row of one-Gaussian HMM states, to start training from."""
    positions = np.arange(len(frames)) * len(states) // max(len(frames), 1)
    np.add.at(statistics.segments, states[positions], 1.0)
    np.add.at(statistics.sums, states[positions], frames.astype(np.float64))
    np.add.at(statistics.squares, states[positions], np.square(frames, dtype=np.float64))
    np.add.at(statistics.entries, states[np.unique(positions)], 1.0)


def reestimate(
    chain: Chain, statistics: ChainStatistics, update: Collection[Parameter], floors: Floors
) -> Chain:
    """Makes one EM update. Self-loops count as durations; a state that has none gets none."""
    states = estimate(chain.states, statistics, update, floors)
    if "durations" not in update:
        return replace(chain, states=states)
    segments = chain.by_state(statistics.segments).sum(axis=(1, 2))
    has_data, looping = segments >= floors.frames, chain.loops > 0
    leaves = np.divide(statistics.entries, segments, out=1 - chain.loops, where=has_data)
    kept = np.repeat(looping, chain.n_gaussians)[:, None]
    return Chain(
        replace(states, durations=np.where(kept, chain.states.durations, states.durations)),
        np.where(looping, np.clip(1 - leaves, *_LOOP_RANGE), 0.0),
    )


def with_gaussians(chain: Chain, n_gaussians: int) -> Chain:
    """Grows every state by splitting its heaviest Gaussians."""
    rows = chain.by_state(np.arange(chain.states.n_states))
    grown = [vars(split_heaviest(select(chain.states, own), n_gaussians)) for own in rows]
    states = States(**{name: np.concatenate([each[name] for each in grown]) for name in grown[0]})
    return replace(chain, states=states)


def with_segments(
    chain: Chain, max_duration: int, durations: DurationModel, chosen: np.ndarray
) -> Chain:
    """Makes the looping states of a mask emit one segment each, in place of a frame at a time.

    Counted durations start uniform. Geometric ones are cut at τ and not renormalised.
    """
    loops = np.repeat(chain.loops, chain.n_gaussians)[:, None]
    table = np.full((len(loops), max_duration), 1 / max_duration)
    if durations == "geometric":
        table = (1 - loops) * loops ** np.arange(max_duration)
    others = np.pad(chain.states.durations, [(0, 0), (0, max_duration - chain.states.max_duration)])
    table = np.where(np.repeat(chosen, chain.n_gaussians)[:, None], table, others)
    return Chain(replace(chain.states, durations=table), np.where(chosen, 0.0, chain.loops))
