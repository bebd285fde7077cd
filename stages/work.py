"""What a stage may ask for: results for each item, trained results, sums and scores.

A stage describes computations, and `Work` sees that their results exist. The engine implements it
for a cluster, for a trained system in memory, and for a dry run; a stage cannot tell which it has.
"""

from collections.abc import Sequence
from copy import copy
from typing import Any, Self

import numpy as np

from .data.dataset import Dataset
from .data.recordings import Recording
from .data.utterances import Group, Pairs
from .items import Arrays, Collection, PairScorer, Problem, Stored, Sum, Training, Value


class Work:
    """Each request is answered from the store if it can be, so that running again is resuming.

    `data` is the corpus as stages see it: `data.background` lists the utterances to train on,
    `data.speakers` groups them by speaker, and `data.trials` holds the pairs to score.
    """

    def __init__(self, data: Dataset) -> None:
        self.data = data
        self.problems: list[Problem] = []  # the utterances that turned out to be of no use

    def fill(self, collection: Collection[Any], groups: Sequence[Group]) -> None:
        """Has the workers make and store each group's result now, and not when it is first read."""

    def values(self, collection: Collection[Value], groups: Sequence[Group]) -> list[Value | None]:
        """Brings each group's result to this process, or None if it has none. Keep them small."""
        raise NotImplementedError

    def keep(self, training: Training) -> Stored:
        """Trains, unless the same training on the same background is stored already."""
        raise NotImplementedError

    def total(self, summand: Sum, groups: Sequence[Group], *, one_block: bool = False) -> Arrays:
        """Adds a sum up over blocks of the groups, in a fixed order. It is for `Training.train`."""
        raise NotImplementedError

    def scores(self, scorer: PairScorer, pairs: Pairs) -> np.ndarray:
        """Gives a float64 score for each pair, or NaN if one of its sides is of no use."""
        raise NotImplementedError

    def recordings(self, paths: Sequence[str]) -> dict[str, Recording]:
        """Hashes and measures audio files that the run's own trials do not name."""
        raise NotImplementedError

    def remark(self, text: str) -> None:
        """Tells the user of something that the stage decided."""

    def expect(self, rounds: int) -> None:
        """Says how many rounds of tasks the stage will take, for its progress bar."""

    def on(self, data: Dataset, *, reports_problems: bool = True) -> Self:
        """The same store and workers with other data, such as a part of the background."""
        other = copy(self)
        other.data = data
        if not reports_problems:
            other.problems = []
        return other
