"""Scoring pairs of models and tests some at a time, which bounds the memory for large models."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..data.utterances import Group, Pairs
from ..items import Cache, Collection, Item, PairScorer, Problem

TEST_BYTES, MODEL_BYTES = 24 << 20, 8 << 20  # compared at once
HELD_BYTES = 64 << 20  # of the models that are held from one part of the tests to the next
MOST_VALUES = 300

Troubles = dict[int, list[Problem]]  # by a model's or a test's position


def scores_of_pairs(
    scorer: PairScorer, cache: Cache, pairs: Pairs
) -> tuple[np.ndarray, Troubles, Troubles]:
    """Gives the scores, and the models' and the tests' problems. An unusable side scores NaN."""
    scores = np.full(len(pairs), np.nan)
    models = _Side(cache, scorer, scorer.models, pairs.models, MODEL_BYTES, room=HELD_BYTES)
    tests = _Side(cache, scorer, scorer.tests, pairs.tests, TEST_BYTES)
    for some_tests, test_places in tests.parts(range(len(pairs.tests))):
        met = np.flatnonzero((test_places >= 0)[pairs.columns])
        rows, columns = pairs.rows[met], test_places[pairs.columns[met]]
        for some_models, places in models.parts(np.flatnonzero(np.bincount(rows)).tolist()):
            own = np.flatnonzero((places >= 0)[rows])
            found = scorer.compare(some_models, some_tests, places[rows[own]], columns[own])
            scores[met[own]] = found
    return scores, models.problems, tests.problems


def bytes_in(value: Any) -> int:
    """Of a dict of arrays. What else a collection may hold is bounded by counting."""
    return sum(np.asarray(each).nbytes for each in value.values()) if type(value) is dict else 0


@dataclass
class _Side:
    """A tile's models or its tests. As many values as fit into `room` bytes are made only once."""

    cache: Cache
    scorer: PairScorer
    collection: Collection[Any]
    groups: Sequence[Group]
    part_bytes: int
    room: int = 0
    problems: Troubles = field(default_factory=dict)
    held: dict[int, Any] = field(default_factory=dict)

    def parts(self, positions: Sequence[int]) -> Iterator[tuple[Any, np.ndarray]]:
        """Yields the usable values, some at a time, with each group's place among those, or -1."""
        values, places, n_bytes = [], np.full(len(self.groups), -1), 0
        for position in positions:
            if (value := self._value(position)) is not None:
                places[position] = len(values)
                values.append(value)
                n_bytes += bytes_in(value)
            is_full = n_bytes > self.part_bytes or len(values) == MOST_VALUES
            if values and (is_full or position == positions[-1]):
                part = self.scorer.gather(values), places
                values, places, n_bytes = [], np.full(len(self.groups), -1), 0
                yield part

    def _value(self, position: int) -> Any:
        if position in self.held:
            return self.held[position]
        self.cache.problems = []
        value = Item(self.cache, self.groups[position]).get(self.collection)
        if self.cache.problems:
            self.problems[position] = self.cache.problems
        if 0 < (size := bytes_in(value)) <= self.room:
            self.held[position] = value
            self.room -= size
        return value
