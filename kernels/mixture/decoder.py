"""Decodes with a mixture: the checks and bookkeeping around its three kernels."""

import operator
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

import numpy as np

from ..states import Search, States, Statistics, longest_segments
from . import forward_backward, gaussians, viterbi
from .checks import check_states, checked_frames, checked_nats
from .ordering import alike_together
from .tables import Tables
from .tally import Totals

FramesAndBreaks = tuple[np.ndarray, np.ndarray | None]
Space = TypeVar("Space")

JOINED_FRAMES = 4096  # short utterances are decoded together, about this many frames a call
KEPT_WORKSPACES = 4  # in each thread, since the models of a fused system take turns

_NO_TOTALS = Totals(*np.zeros((4, 0, 0)))
_workspaces = threading.local()


@dataclass(frozen=True)
class BestPath:
    """The segments of the best path, in order."""

    starts: np.ndarray
    durations: np.ndarray
    states: np.ndarray
    log_likelihood: float


class Mixture:
    """An ergodic model, in which any state may follow any other. Threads may share one.

    `frames` are (T, D), and `breaks` lists the frames at which a new stretch of speech starts:
    no segment spans one.
    """

    def __init__(self, states: States, search: Search) -> None:
        check_states(states)
        self.states, self.search = states, search
        # Only the sums over paths skip panels, and so gain from an order.
        summed = search.paths == "forward-backward"
        order = alike_together(states) if summed else np.arange(states.n_states)
        self._tables = Tables.of(states, search, order)
        self._max_duration = self._tables.offsets.shape[1]  # less than the states', if pruned

    def __reduce__(self) -> tuple[type, tuple[States, Search]]:
        return type(self), (self.states, self.search)  # the tables suit this processor only

    def align(self, frames: np.ndarray, breaks: np.ndarray | None = None) -> BestPath:
        """Returns the best path, whatever `search.paths` is."""
        durations, states, log_likelihood = self._best_path(*self._prepare(frames, breaks))
        durations, states = durations.copy(), self._tables.order[states]
        return BestPath(durations.cumsum() - durations, durations, states, log_likelihood)

    def log_likelihood(self, frames: np.ndarray, breaks: np.ndarray | None = None) -> float:
        """Returns the score of the best path, or of all paths together."""
        return self._decode(*self._prepare(frames, breaks), _NO_TOTALS, squares=False)

    def statistics(
        self, frames: np.ndarray, breaks: np.ndarray | None = None, *, squares: bool = True
    ) -> Statistics:
        """Returns the Baum-Welch statistics. Only variances need the squares, which take time."""
        return self.total_statistics([(frames, breaks)], squares=squares)

    def total_statistics(
        self, utterances: Iterable[FramesAndBreaks], *, squares: bool = True
    ) -> Statistics:
        """Returns the sum of the utterances' statistics, with no overhead for each utterance."""
        shape = self.states.midpoints.shape
        totals = Totals(np.zeros(self.states.durations.shape), *(np.zeros(shape) for _ in range(3)))
        prepared = (self._prepare(frames, breaks) for frames, breaks in utterances)
        scores = [self._decode(*joined, totals, bool(squares)) for joined in _join(prepared)]
        return Statistics(*totals, log_likelihood=sum(scores, 0.0))

    def _prepare(
        self, frames: np.ndarray, breaks: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        frames = checked_frames(frames, self.states)
        return frames, longest_segments(len(frames), breaks, self._max_duration)

    def _decode(
        self, frames: np.ndarray, longest: np.ndarray, totals: Totals, squares: bool
    ) -> float:
        if self.search.paths == "viterbi":
            durations, states, log_likelihood = self._best_path(frames, longest)
            if totals is not _NO_TOTALS:
                viterbi.accumulate(frames, durations, states, totals, squares)
            return log_likelihood
        if self._max_duration == 1:
            space = self._workspace(gaussians.workspace)
            bits = gaussians.sum_components(frames, self._tables, space, totals, squares)
            return checked_nats(bits, frames)
        space = self._workspace(forward_backward.workspace)
        forward, posteriors = np.zeros((2, len(frames) + 1))
        forward_backward.sum_paths(
            frames, longest, self._tables, space, forward, posteriors, totals, squares
        )
        return checked_nats(forward[-1], frames)

    def _best_path(
        self, frames: np.ndarray, longest: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, float]:
        best, path = np.empty(len(frames) + 1), np.empty((2, len(frames)), np.int64)
        space = self._workspace(viterbi.workspace)
        first = viterbi.decode(frames, longest, self._tables, space, best, path)
        return path[0, first:], path[1, first:], checked_nats(best[-1], frames)

    def _workspace(self, kind: Callable[[int, int, int], Space]) -> Space:
        """Reuses one of this thread's last few workspaces: new memory is slow to touch."""
        if not hasattr(_workspaces, "of"):
            _workspaces.of = lru_cache(KEPT_WORKSPACES)(operator.call)
        shape = len(self._tables.offsets), self.states.n_features, self._max_duration
        return _workspaces.of(kind, *shape)


def _join(
    utterances: Iterable[tuple[np.ndarray, np.ndarray]],
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Joins short utterances into one, in which each is a stretch that no segment leaves."""
    run, n_frames = [], 0
    for frames, longest in utterances:
        if run and n_frames + len(frames) > JOINED_FRAMES:
            yield _concatenate(run)
            run, n_frames = [], 0
        run.append((frames, longest))
        n_frames += len(frames)
    if run:
        yield _concatenate(run)


def _concatenate(run: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    frames, longest = zip(*run, strict=True)
    return run[0] if len(run) == 1 else (np.concatenate(frames), np.concatenate(longest))
