"""What a stage may ask for: results for each item, trained results, sums and scores.

A stage describes computations, and `Work` sees that their results exist. The engine implements it
for a cluster, for a trained system in memory, and for a dry run; a stage cannot tell which it has.
"""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from typing import Any, Self, TypeVar

import numpy as np

from .data.dataset import Dataset, Selection
from .data.recordings import Recording
from .data.utterances import Group, Pairs
from .items import (
    Arrays,
    Collection,
    PairScorer,
    Problem,
    ScoreRequest,
    Stored,
    Sum,
    Training,
    Value,
)

Thing = TypeVar("Thing")
Result = TypeVar("Result")


class Work:
    """Answers each request from the store if it can, so that running again is resuming.

    Attributes:
        data: The corpus as stages see it. `data.background` lists the utterances to train on,
            `data.speakers` groups them by speaker, and `data.trials` holds the pairs to score.
            The background is only the rows that the stage's `learn_from` selects.

    Example:
        >>> speakers = [*work.data.speakers.values()]
        >>> work.fill(Seconds(), speakers)
        >>> [float(each["seconds"]) for each in work.values(Seconds(), speakers)]
        [3.0, 4.0]
    """

    def __init__(self, data: Dataset) -> None:
        self.data = data
        self.problems: list[Problem] = []  # the utterances that turned out to be of no use

    def fill(self, collection: Collection[Any], groups: Sequence[Group]) -> None:
        """Has the workers make and store results now, and not when they are first read.

        Args:
            collection: What to make. If it is not kept, the kept collections it reads are made.
            groups: Tuples of utterances, such as `data.trials.models`.
        """

    def values(self, collection: Collection[Value], groups: Sequence[Group]) -> list[Value | None]:
        """Brings results to this process, so they should be small.

        Args:
            collection: What to read, or to make if it is missing.
            groups: Tuples of utterances, such as `data.trials.models`.

        Returns:
            Each group's result, in order, with None for a group that is unusable.
        """
        raise NotImplementedError

    def keep(self, training: Training) -> Stored:
        """Trains, unless the same training on the same background is stored already.

        Args:
            training: What to learn.

        Returns:
            The result, whose `arrays` are what `training.train` returned.
        """
        raise NotImplementedError

    def total(self, summand: Sum, groups: Sequence[Group], *, one_block: bool = False) -> Arrays:
        """Adds a sum up over blocks of groups, in a fixed order. Call it from `Training.train`.

        Args:
            summand: What to sum over each block.
            groups: Tuples of utterances. A group is never split between blocks.
            one_block: Whether a single task is given all the groups.

        Returns:
            The totals by name, or {} if no group gave anything.
        """
        raise NotImplementedError

    def scores(self, scorer: PairScorer, pairs: Pairs) -> np.ndarray:
        """Has the workers score P pairs, in tiles.

        Args:
            scorer: What compares a model with a test.
            pairs: The models and tests, and which of them meet.

        Returns:
            The scores, (P,) float64, with NaN where a side is unusable.
        """
        raise NotImplementedError

    def score_together(self, requests: Iterable[ScoreRequest]) -> None:
        """Has the workers score ahead of `scores`, so that they make each test's values once.

        Args:
            requests: The arguments of the calls of `scores` that will follow.
        """

    def side_by_side(
        self, function: Callable[[Thing], Result], things: Iterable[Thing]
    ) -> list[Result]:
        """Maps a function that asks for work, so that one call's tasks fill another's waits."""
        return [*map(function, things)]

    def recordings(self, paths: Sequence[str]) -> dict[str, Recording]:
        """Hashes and measures audio files that the run's own trials do not name."""
        raise NotImplementedError

    def remark(self, text: str) -> None:
        """Tells the user of something that the stage decided."""

    def expect(self, rounds: int) -> None:
        """Says how many rounds of tasks the stage will take from here on, for its progress bar."""

    def on(self, data: Dataset, *, reports_problems: bool = True) -> Self:
        """The same store and workers with other data, such as a part of the background."""
        other = copy(self)
        other.data = data
        if not reports_problems:
            other.problems = []
        return other

    def selecting(self, selection: Selection) -> Self:
        """The same store and workers, with these rows of the whole background."""
        return self.on(self.data.selecting(selection))
