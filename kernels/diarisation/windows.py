"""Cuts speech into steps, describes them by vectors, and turns their labels back into times.

A step is about a quarter of a second of speech, and is the unit that gets a voice.
Shapes: T frames of D cepstra, N steps, V values in a vector.
"""

from typing import NamedTuple, Self

import numpy as np

from ..scoring import unit_length

STEP_FRAMES = 25
FEWEST_FRAMES = 8  # a shorter sound between two pauses goes with its neighbours
PAUSE_FRAMES = 20  # no step spans a longer gap
WINDOW_FRAMES = 150  # of a window for an encoder
STEPS_AT_ONCE = 500


class Windows(NamedTuple):
    """One description of the steps: for each, the vector of a window of speech around it."""

    vectors: np.ndarray  # (N, V) float32, at length 1
    times: np.ndarray  # (N, 2): each window's start and end, in seconds
    weight: float  # of its inner products in resegmentation, where they stand for log likelihoods
    same_voice: float  # the distance up to which long stretches of speech are of one voice
    same_sound: float  # the inner product above which a window only repeats another's audio

    def part(self, steps: slice | np.ndarray) -> Self:
        return self._replace(vectors=self.vectors[steps], times=self.times[steps])


def steps_of(frames: np.ndarray) -> np.ndarray:
    """Cuts rising frame numbers into steps (N, 2), each of which is `frames[first:after]`."""
    edges = np.r_[0, np.flatnonzero(np.diff(frames) > PAUSE_FRAMES) + 1, len(frames)]
    is_kept = np.diff(edges) >= FEWEST_FRAMES
    starts, lengths = edges[:-1][is_kept], np.diff(edges)[is_kept]
    counts = np.maximum(np.round(lengths / STEP_FRAMES).astype(int), 1)
    run = np.repeat(np.arange(len(counts)), counts)
    places = (np.arange(len(run)) - (counts.cumsum() - counts)[run])[:, None] + [0, 1]
    return starts[run, None] + places * lengths[run, None] // counts[run, None]


def moment_vectors(cepstra: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """How each step's mean and covariance differ from those of all the cepstra (T, D).

    This is the supervector of one Gaussian with a full covariance, so it needs no trained model.
    """
    centred = cepstra - cepstra.mean(axis=0, dtype=float).astype(np.float32)
    spreads, axes = np.linalg.eigh((centred.T @ centred).astype(float) / len(centred))
    whitening = (axes / np.sqrt(np.maximum(spreads, 1e-6 * spreads[-1] + 1e-12))).astype(np.float32)
    batches = np.array_split(steps, len(steps) // STEPS_AT_ONCE + 1)
    return np.concatenate([_moments(centred, whitening, batch) for batch in batches])


def _moments(centred: np.ndarray, whitening: np.ndarray, steps: np.ndarray) -> np.ndarray:
    places = steps[:, :1] + np.arange(np.diff(steps).max())
    padded = centred.take(places, axis=0, mode="clip") @ whitening
    padded[places >= steps[:, 1:]] = 0
    rows, columns = np.triu_indices(size := len(whitening))
    moments = (padded.mT @ padded).reshape(len(steps), -1).take(rows * size + columns, axis=1)
    is_variance = rows == columns
    moments[:, is_variance] = (moments[:, is_variance] - np.diff(steps)) / np.sqrt(2)
    return unit_length(np.concatenate([padded.sum(axis=1), moments], axis=1))


def overlapping(n_frames: int) -> np.ndarray:
    """Half-overlapping windows (N, 2) of one length, from the first frame to the last."""
    last = max(n_frames - WINDOW_FRAMES, 0)
    starts = np.linspace(0, last, round(2 * last / WINDOW_FRAMES) + 1).astype(int)
    return np.column_stack([starts, starts + min(WINDOW_FRAMES, n_frames)])


def turns_of(
    stretches: np.ndarray, times: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Shares the stretches of speech (S, 2) among the labels of steps with these times (N, 2).

    Returns the turns' starts and ends, and their labels. A change of voice falls in a pause of the
    detector's if there is one between the two steps, and otherwise halfway between them.
    """
    before = np.flatnonzero(np.diff(labels))
    ends, starts = times[before, 1], times[before + 1, 0]
    next_end = stretches[:, 1].take(np.searchsorted(stretches[:, 1], ends - 0.02), mode="clip")
    changes = np.where(next_end <= starts, next_end, (ends + starts) / 2)
    edges = np.unique(np.r_[stretches.ravel(), changes].round(4))
    middles = (edges[:-1] + edges[1:]) / 2
    is_speech = np.searchsorted(stretches.ravel(), middles) % 2 == 1
    owners = labels[np.r_[0, before + 1]][np.searchsorted(changes, middles)]
    return np.column_stack([edges[:-1], edges[1:]])[is_speech], owners[is_speech]
