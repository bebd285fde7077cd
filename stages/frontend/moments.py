"""The background's mean and variance of each feature, as a prior for normalising short speech."""

from collections.abc import Sequence

import numpy as np

from ..data.utterances import by_fingerprint, singly
from ..items import Arrays, Item, Sum, Training, add_up, joined
from ..ubm.training import require_speech
from ..work import Work
from .frames import Frames

MOST_SECONDS = 1200  # of the background that are read
FEWEST_UTTERANCES = 50  # that are read, however long they are


class FeatureMoments(Sum, Training, tag="feature_moments"):
    """The frames' "mean", and their "variance" within an utterance, before any normalising."""

    frames: Frames

    def train(self, work: Work) -> Arrays:
        background = by_fingerprint(work.data.background)
        seconds = np.cumsum([each.seconds for each in background])
        sample = background[: max(int(np.searchsorted(seconds, MOST_SECONDS)), FEWEST_UTTERANCES)]
        totals = require_speech(work.total(self, singly(sample)))
        return {name: totals[name] / totals["frames"] for name in ("mean", "variance")}

    def compute(self, items: Sequence[Item]) -> Arrays:
        return add_up(joined(items).each(self._weighted))

    def _weighted(self, item: Item) -> Arrays:
        count, mean, variance = self.frames.moments(item, item[self.frames].frames)
        return {"frames": np.array(count), "mean": count * mean, "variance": count * variance}
