"""Groups the steps of a recording by voice, with the number of voices given or estimated.

Steps are clustered a block at a time: spectrally, and then by resegmentation. Every mean of inner
products leaves out the pairs of windows that overlap, which are alike whoever speaks. So the
distance between two groups of one voice is near 0, however little speech they have.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .resegmentation import best_labels
from .windows import Windows

BLOCK_STEPS = 200  # among which voices are counted: about a minute of talk
SAMPLE_RUNS, RUN_STEPS = 40, 15  # the sample in which a given number of voices is looked for
MOST_IN_BLOCK = 8
FEWEST_STEPS = 6  # of a voice that is counted
FEW_STEPS = 15  # a group of so many must be twice as far from another, to count as a voice
PASSES = 2  # of resegmentation
# While voices are sought, turns must be long, or one voice would be split by its kinds of sound.
COARSE_SCALE = 0.35
LONG_PAUSE, APART = 1.0, 0.1  # seconds
PRIOR_PAIRS = 4


class Likeness(NamedTuple):
    """How alike K groups of steps are."""

    of_steps: np.ndarray  # (N, K): each step's mean inner product with a group's other steps
    of_groups: np.ndarray  # (K, K)
    noise: float  # the variance of a vector around its group's mean

    @property
    def distances(self) -> np.ndarray:
        """The squared distances (K, K) between the groups' means, in units of the noise."""
        own = self.of_groups.diagonal()
        return (own[:, None] + own - 2 * self.of_groups) / self.noise


class Affinity:
    """The inner products (N, N) of some steps' windows."""

    def __init__(self, windows: Windows) -> None:
        is_before = windows.times[:, None, 1] + APART < windows.times[:, 0]
        products = windows.vectors @ windows.vectors.T
        is_repeat = products > windows.same_sound
        self.counted = ((is_before | is_before.T) & ~is_repeat).astype(np.float32)
        self.products = products * self.counted
        self.means = self.products.sum(axis=1) / self.counted.sum(axis=1).clip(1)
        self.weight = windows.weight

    def centred(self) -> np.ndarray:
        expected = self.means[:, None] + self.means - self.means.mean()
        return self.weight * (self.products - expected * self.counted)

    def likeness(self, labels: np.ndarray) -> Likeness:
        members = np.eye(labels.max() + 1, dtype=np.float32)[labels]
        sums, counts = self.products @ members, self.counted @ members
        totals, pairs = members.T @ sums, members.T @ counts
        usual = totals.trace() / max(pairs.trace(), 1)
        of_groups = (totals + PRIOR_PAIRS * usual) / (pairs + PRIOR_PAIRS)
        of_steps = (sums + self.means[:, None]) / (counts + 1)
        return Likeness(of_steps, of_groups, max(1 - float(usual), 1e-3))


class Block:
    """Steps that are clustered together. The last description of them counts their voices."""

    def __init__(self, descriptions: Sequence[Windows]) -> None:
        self.affinities = [*map(Affinity, descriptions)]
        self.breaks, self.same_voice = _breaks(descriptions[0]), descriptions[-1].same_voice
        places = np.arange(len(descriptions[0].times))
        smoothing = np.maximum(3 - abs(places[:, None] - places), 0).astype(np.float32)
        smoothing /= smoothing.sum(axis=1, keepdims=True)
        centred = sum(each.centred() for each in self.affinities)
        spreads, axes = np.linalg.eigh(smoothing @ centred @ smoothing.T)
        self.embedding = (axes * np.sqrt(spreads.clip(0)))[:, ::-1]

    def split(self, count: int) -> np.ndarray:
        """Labels the steps with at most so many voices. One that wins no turn dies out."""
        labels = self.embedding[:, 0] > 0  # two voices lie at the ends of the main axis
        if count > 2:
            from scipy.cluster.hierarchy import fcluster, linkage

            labels = fcluster(linkage(self.embedding[:, : count - 1], "ward"), count, "maxclust")
        return self.resegmented(_renumbered(labels), COARSE_SCALE)

    def resegmented(self, labels: np.ndarray, scale: float = 1.0) -> np.ndarray:
        for _ in range(PASSES if labels.any() else 0):
            scores = sum(_scores(each.likeness(labels), each.weight) for each in self.affinities)
            labels = _renumbered(best_labels(scale * np.asarray(scores), self.breaks))
        return labels

    def separation(self, labels: np.ndarray) -> float:
        """The least distance between two groups, over what one voice's may be. One group has 0."""
        sizes = np.bincount(labels)
        if len(sizes) < 2 or sizes.min() < FEWEST_STEPS:
            return 0.0
        distances = self.affinities[-1].likeness(labels).distances
        ratios = distances / _allowed(sizes, self.same_voice)
        return float(ratios[np.triu_indices(len(sizes), 1)].min())

    def counted(self) -> np.ndarray:
        """Labels the steps with as many voices as stay apart."""
        best = np.zeros(len(self.embedding), int)
        for count in range(2, MOST_IN_BLOCK + 1):
            if count > best.max() + 3:  # two larger counts have failed
                break
            labels = self.split(count)
            if labels.max() > best.max() and self.separation(labels) > 1:
                best = labels
        return self.resegmented(best)


def voices_of(descriptions: Sequence[Windows], count: int | None) -> np.ndarray:
    """Numbers each step's voice (N,), in the order in which they are first heard."""
    n_steps = len(descriptions[0].times)
    if count == 1 or n_steps < 2 * FEWEST_STEPS:
        return np.zeros(n_steps, int)
    return _renumbered(_given(descriptions, count) if count else _estimated(descriptions))


def separation_of_two(descriptions: Sequence[Windows]) -> float:
    """How clearly the steps fall into two voices: see `Block.separation`."""
    if (n_steps := len(descriptions[0].times)) < 2 * FEWEST_STEPS:
        return 0.0
    block = Block([each.part(_sample_of(n_steps)) for each in descriptions])
    return block.separation(block.split(2))


def _sample_of(n_steps: int) -> np.ndarray:
    """All the steps, or else short runs of them that are spread over the recording."""
    if n_steps <= SAMPLE_RUNS * RUN_STEPS:
        return np.arange(n_steps)
    starts = np.linspace(0, n_steps - RUN_STEPS, SAMPLE_RUNS).astype(int)
    return (starts[:, None] + np.arange(RUN_STEPS)).ravel()


def _given(descriptions: Sequence[Windows], count: int) -> np.ndarray:
    """Finds the voices in a sample of the steps, and then decodes all the steps with them."""
    sample = _sample_of(n_steps := len(descriptions[0].times))
    block = Block([each.part(sample) for each in descriptions])
    labels = block.resegmented(block.split(count))
    if len(sample) == n_steps:
        return labels
    scores = 0
    for windows, affinity in zip(descriptions, block.affinities, strict=True):
        of_steps = windows.vectors @ _means(windows.vectors[sample], labels).T
        scores += _scores(affinity.likeness(labels)._replace(of_steps=of_steps), windows.weight)
    return best_labels(np.asarray(scores), _breaks(descriptions[0]))


def _estimated(descriptions: Sequence[Windows]) -> np.ndarray:
    """Counts the voices of each block, and then links those that are close across blocks."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    judge = descriptions[-1]
    labels = np.empty(n_steps := len(judge.times), int)
    edges = np.linspace(0, n_steps, max(round(n_steps / BLOCK_STEPS), 1) + 1).astype(int)
    means, own, noises = [], [], []
    for steps in (slice(*ends) for ends in pairwise(edges)):
        block = Block([each.part(steps) for each in descriptions])
        likeness = block.affinities[-1].likeness(found := block.counted())
        labels[steps] = len(means) + found
        means += [*_means(judge.vectors[steps], found)]
        own += [*likeness.of_groups.diagonal()]
        noises.append(likeness.noise)
    if len(edges) == 2:
        return labels
    products = np.array(means) @ np.array(means).T
    np.fill_diagonal(products, own)
    distances = Likeness(np.empty(0), products, float(np.mean(noises))).distances.clip(0)
    ratios = squareform(distances / _allowed(np.bincount(labels), judge.same_voice), checks=False)
    return fcluster(linkage(ratios, "average"), 1, "distance")[labels]


def _scores(likeness: Likeness, weight: float) -> np.ndarray:
    """The log likelihoods (N, K) of Gaussians around the groups' means, less what they share."""
    return weight * (likeness.of_steps - likeness.of_groups.diagonal() / 2) / likeness.noise


def _allowed(sizes: np.ndarray, same_voice: float) -> np.ndarray:
    """How far apart (K, K) groups of these sizes may be, if they are of one voice."""
    return same_voice * (1 + FEW_STEPS / np.minimum.outer(sizes, sizes))


def _means(vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.stack([vectors[labels == label].mean(axis=0) for label in range(labels.max() + 1)])


def _breaks(steps: Windows) -> np.ndarray:
    return np.flatnonzero(steps.times[1:, 0] - steps.times[:-1, 1] > LONG_PAUSE) + 1


def _renumbered(labels: np.ndarray) -> np.ndarray:
    """Numbers the labels from 0, in the order in which they first occur."""
    _, firsts, places = np.unique(labels, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[places]
