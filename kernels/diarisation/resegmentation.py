"""Draws the boundaries between voices with the segmental decoder: a state is a voice, and a
segment is a turn."""

from functools import lru_cache

import numpy as np

from ..mixture import Mixture
from ..states import Search, States

LONGEST_TURN = 64  # steps; a longer one is several segments of one state
SHORT_TURN = 4  # steps, under which a turn is the less likely the shorter it is
PENALTY = 2.0  # for each turn, beyond the log probabilities of its duration and its voice


def best_labels(scores: np.ndarray, breaks: np.ndarray) -> np.ndarray:
    """The voice (N,) of each step on the best path, from the steps' log likelihoods (N, voices).

    `breaks` are the steps after long pauses, at which a change of voice costs nothing.
    """
    frames = (scores - scores.max(axis=1, keepdims=True)).astype(np.float32)
    path = _decoder(scores.shape[1]).align(frames, breaks)
    return np.repeat(path.states, path.durations)


@lru_cache(32)
def _decoder(n_voices: int) -> Mixture:
    """At y, a unit Gaussian around the k-th axis has the log density y[k], plus what all share."""
    shape = n_voices, n_voices
    durations = np.minimum(np.arange(1, LONGEST_TURN + 1) / SHORT_TURN, 1) ** 2
    durations = np.tile(durations / durations.sum(), (n_voices, 1))
    weights = np.full(n_voices, 1 / n_voices)
    states = States(np.eye(n_voices), np.zeros(shape), np.ones(shape), weights, durations)
    return Mixture(states, Search(penalty=PENALTY, weight_scale=0))
