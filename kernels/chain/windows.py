"""Keeps a chain's trellis in bounded memory, one window of frames at a time.

The forward pass saves a checkpoint whenever the trellis is full, and then reuses its cells. The
backward pass fills each earlier window again from its checkpoint, which gives the same bits.
"""

from typing import NamedTuple

import numpy as np

from ..compile.simd import aligned
from ..compile.simd_types import LANES
from .trellis import NEVER, WIDEST_BAND, Frontier, Nodes, Sums, Trellis, backward, forward

WINDOW_BYTES = 64 * 2**20  # an utterance whose trellis fits in this many is decoded only once


class _Checkpoint(NamedTuple):
    """All that the forward pass needs to go on from frame `start`."""

    start: int
    low: int  # the band's first group
    leader: int  # the group of the best path
    frontier: tuple[np.ndarray, ...]  # the band's part of the `Frontier`
    bases: np.ndarray  # those of the frames just before `start`, in which segments may have begun
    cells: tuple[np.ndarray, ...]  # those frames' `entries`, `exits` and `emitted`


class ForwardPass:
    """A finished forward pass. `longest` (T,) limits the segments that end at each frame."""

    def __init__(
        self,
        frames: np.ndarray,
        longest: np.ndarray,
        nodes: Nodes,
        initial: np.ndarray,
        summed: bool,
        beam: float,
    ) -> None:
        self._frames, self._nodes, self._summed, self._beam = frames, nodes, summed, beam
        self._max_duration = nodes.constants.shape[2]
        self._trellis = trellis = _empty_trellis(nodes, longest)
        self._cells = (*(part.reshape(-1, LANES) for part in trellis[:2]), trellis.emitted)
        self._checkpoints = [self._first_checkpoint(initial)]
        while following := self._fill_window(self._checkpoints[-1]):
            self._checkpoints.append(following)
        low, high, base = (row[-1] * LANES for row in (trellis.lows, trellis.highs, trellis.bases))
        self.last_band = slice(low, high)
        self.final_scores = trellis.exits[base + low : base + high] + nodes.leave[low:high]

    def go_back(self, leaving: np.ndarray, sums: Sums) -> np.ndarray:
        """Adds to `sums` and returns the path. It uses up `leaving` (N,), the final posteriors."""
        frames, nodes, trellis = self._frames, self._nodes, self._trellis
        entering = np.zeros((self._max_duration, len(nodes.stay)))
        shares = np.empty(len(trellis.terms) + len(nodes.links.predecessors))
        path, stop = np.empty(len(frames), np.int64), len(frames)
        for checkpoint in reversed(self._checkpoints):
            if stop < len(frames):  # the last window is still in the trellis
                self._fill_window(checkpoint)
            span = checkpoint.start, stop
            backward(
                frames, span, nodes, trellis, leaving, entering, shares, self._summed, sums, path
            )
            stop = checkpoint.start
        return path

    def _first_checkpoint(self, initial: np.ndarray) -> _Checkpoint:
        firsts = np.flatnonzero(initial)
        arriving, _, alive_until = frontier = _empty_frontier(self._nodes)
        arriving.flat[firsts], alive_until[firsts // LANES] = 0.0, self._max_duration - 1
        no_cells = tuple(part[:0] for part in self._cells)
        return _Checkpoint(0, 0, 0, frontier, self._trellis.bases[:0], no_cells)

    def _fill_window(self, checkpoint: _Checkpoint) -> _Checkpoint | None:
        """Goes on from a checkpoint until the trellis is full. Returns the next one, if any."""
        trellis, frontier = self._trellis, _empty_frontier(self._nodes)
        start, low, used = checkpoint.start, checkpoint.low, len(checkpoint.cells[0])
        high = low + len(checkpoint.frontier[0])
        for part, saved in zip(frontier, checkpoint.frontier, strict=True):
            part[low:high] = saved
        for part, saved in zip(self._cells, checkpoint.cells, strict=True):
            part[:used] = saved
        trellis.bases[start - len(checkpoint.bases) : start] = checkpoint.bases

        position = start, low, high, checkpoint.leader, used
        stop, low, high, leader, used = forward(
            self._frames, position, self._nodes, trellis, frontier, self._summed, self._beam
        )
        if stop == len(self._frames):
            return None
        oldest = max(stop - self._max_duration, 0)
        first_cell = trellis.bases[oldest] + trellis.lows[oldest]
        band = tuple(part[low:high].copy() for part in frontier)
        cells = tuple(part[first_cell:used].copy() for part in self._cells)
        return _Checkpoint(stop, low, leader, band, trellis.bases[oldest:stop] - first_cell, cells)


def _empty_frontier(nodes: Nodes) -> Frontier:
    arriving, staying = aligned((2, len(nodes.constants), LANES), NEVER, np.float64)
    return Frontier(arriving, staying, np.full(len(nodes.constants), -1))


def _empty_trellis(nodes: Nodes, longest: np.ndarray) -> Trellis:
    n_groups, n_gaussians, max_duration, _ = nodes.constants.shape
    n_frames, n_rows = len(longest), nodes.coefficients.shape[3] - 1
    band = min(n_groups, WIDEST_BAND)
    frame_bytes = band * LANES * (2 * 8 + n_gaussians * n_rows * 4)
    # Long windows keep the checkpoints, of τ frames each, a small part of the whole trellis.
    n_cells = band * min(n_frames, max(WINDOW_BYTES // frame_bytes, 8 * max_duration))
    entries, exits = np.empty((2, n_cells * LANES))
    emitted = np.empty((n_cells, n_gaussians, n_rows, LANES), np.float32)
    lows, highs, bases = np.empty((3, n_frames), np.int64)
    terms = aligned(max_duration * n_gaussians * LANES, dtype=np.float64)
    return Trellis(entries, exits, emitted, lows, highs, bases, longest, terms)
