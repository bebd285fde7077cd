"""A first mixture, from the clusters of a sample of the background's frames."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from ...cluster.keys import added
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
FEWEST_FRAMES = 80  # of background speech for each state, where their number follows the data
VARIANCE_FLOOR = 0.05  # of the global variance: clusters of a sample can be tiny


class Clustering(Sum, Training, tag="clustering"):
    features: Features
    n_states: int
    n_frames: int
    passes: int
    standardise: bool
    seed: int
    fewest_frames: int = added(0)  # for each state, or else there are fewer states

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
        frames, n_read = self._sample(joined(items), rng)
        n_states = self.n_states
        if self.fewest_frames:
            n_states = max(min(n_states, n_read // self.fewest_frames), 1)
        seen = frames / np.maximum(frames.std(axis=0), 1e-6) if self.standardise else frames
        centres = kmeans(seen, n_states, passes=self.passes, rng=rng).centres
        clusters = np.unique(nearest(seen, centres)[0], return_inverse=True)[1].astype(np.int32)
        return untrained(from_clusters(frames, clusters, floors_for(frames, VARIANCE_FLOOR)))

    def _sample(self, item: Item, rng: np.random.Generator) -> tuple[np.ndarray, int]:
        """Draws frames, and counts those that they were drawn from."""
        seconds = sum(utterance.seconds for utterance in item.group)
        step = max(1, int(seconds * SPEECH_FRAMES_A_SECOND / self.n_frames))
        thinned, n_read = [], 0
        for speech in item.values(self.features):
            thinned.append(speech.frames[::step].copy())
            n_read += len(speech.frames)
        frames = np.concatenate(thinned)
        return frames[rng.permutation(len(frames))[: self.n_frames]], n_read


def one_gaussian(features: Features, work: Work) -> Stored:
    """The background's mean and variance, from a sample, as a mixture of one state."""
    return work.keep(Clustering(features, 1, n_frames=10_000, passes=1, standardise=False, seed=0))


class KmeansStage(Stage):
    """Initialises a UBM by k-means on a sample of the background's frames."""

    features: Input[Features]
    """The stage that makes the frames to model."""
    states: int | None = Field(None, ge=1, le=16_384)
    """The number of states, which are the Gaussian components of a GMM. By default, there is one
    for every 80 frames of background speech, up to `max_states`."""
    max_states: int = Field(300, ge=1, le=16_384)
    """The most states that there may be, unless `states` is set."""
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
        n_states = self.states or self.max_states
        n_frames, fewest = n_states * self.frames_per_state, 0 if self.states else FEWEST_FRAMES
        clustering = Clustering(
            self.features, n_states, n_frames, self.passes, self.standardise, self.seed, fewest
        )
        return MixtureBackground(self.features, work.keep(clustering), Search())

    def review(self, made: Background, work: Work) -> None:
        found = made.states.n_states
        if self.states is None and found < self.max_states:
            work.remark(f"made {found} states, which is what the background's speech can train")
        elif self.states and found < self.states:
            work.remark(
                f"made {found} states, not {self.states}: there are no more distinct frames"
            )
