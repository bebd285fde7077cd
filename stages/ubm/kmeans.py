"""A first mixture, from the clusters of a sample of the background's frames."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from ...kernels.gaussians import floors_for, from_clusters
from ...kernels.kmeans import kmeans, nearest
from ...kernels.states import Search
from ..data.utterances import singly
from ..items import Arrays, Item, Stored, Sum, Training, joined
from ..products import Background, Features
from ..stage import Input, Stage
from ..work import Work
from .mixtures import MixtureBackground, untrained
from .training import require_speech

SECONDS_PER_SAMPLE = 0.1  # of audio read for each frame sampled: neighbours are much alike
SPEECH_FRAMES_A_SECOND = 50  # a low guess, to thin the frames while they are read
VARIANCE_FLOOR = 0.05  # of the global variance: clusters of a sample can be tiny


class Clustering(Sum, Training, tag="clustering"):
    features: Features
    n_states: int
    n_frames: int
    passes: int
    standardise: bool
    seed: int

    def train(self, work: Work) -> Arrays:
        """One task clusters a sample, from recordings picked at random."""
        background = work.data.background
        order = np.random.default_rng(self.seed).permutation(len(background))
        seconds = np.cumsum([background[index].seconds for index in order])
        picked = order[: np.searchsorted(seconds, self.n_frames * SECONDS_PER_SAMPLE) + 1]
        sample = singly([background[index] for index in sorted(picked)])
        # The sample may be a single long recording, and that one bad.
        found = work.total(self, sample, one_block=True)
        return require_speech(found or work.total(self, singly(background), one_block=True))

    def compute(self, items: Sequence[Item]) -> Arrays:
        rng = np.random.default_rng(self.seed)
        frames = self._sample(joined(items), rng)
        seen = frames / np.maximum(frames.std(axis=0), 1e-6) if self.standardise else frames
        centres = kmeans(seen, self.n_states, passes=self.passes, rng=rng).centres
        clusters = np.unique(nearest(seen, centres)[0], return_inverse=True)[1].astype(np.int32)
        return untrained(from_clusters(frames, clusters, floors_for(frames, VARIANCE_FLOOR)))

    def _sample(self, item: Item, rng: np.random.Generator) -> np.ndarray:
        seconds = sum(utterance.seconds for utterance in item.group)
        step = max(1, int(seconds * SPEECH_FRAMES_A_SECOND / self.n_frames))
        frames = np.concatenate([each.frames[::step].copy() for each in item.values(self.features)])
        return frames[rng.permutation(len(frames))[: self.n_frames]]


def one_gaussian(features: Features, work: Work) -> Stored:
    """The background's mean and variance, from a sample, as a mixture of one state."""
    return work.keep(Clustering(features, 1, n_frames=10_000, passes=1, standardise=False, seed=0))


class KmeansStage(Stage):
    """Initialises a UBM by k-means on a sample of the background's frames."""

    features: Input[Features]
    """The stage that makes the frames to model."""
    states: int = Field(300, ge=1, le=16_384)
    """The number of states, which are the Gaussian components of a GMM."""
    frames_per_state: int = Field(100, ge=1, le=10_000)
    """The number of frames that are sampled for each state."""
    passes: int = Field(5, ge=1, le=1000)
    """The most passes of k-means (Lloyd's algorithm)."""
    standardise: bool = True
    """Whether distances are measured in each feature's standard deviations, so that no feature
    outweighs the rest."""
    seed: int = Field(0, ge=0)
    """The random seed from which the sample and the first centres are drawn."""

    def run(self, work: Work) -> Background:
        n_frames = self.states * self.frames_per_state
        clustering = Clustering(
            self.features, self.states, n_frames, self.passes, self.standardise, self.seed
        )
        return MixtureBackground(self.features, work.keep(clustering), Search())

    def review(self, made: Background, work: Work) -> None:
        if (found := made.states.n_states) < self.states:
            work.remark(
                f"made {found} states, not {self.states}: there are no more distinct frames"
            )
