"""Scoring a tile: some tests, each made once for all the scorers and models that it meets.

Values are compared some at a time, which bounds the memory for large models.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from ..data.utterances import Group, Pairs
from ..items import Cache, Collection, Item, PairScorer, Problem

TEST_BYTES, MODEL_BYTES = 24 << 20, 16 << 20  # compared at once
HELD_BYTES = 128 << 20  # of the models that are held from one batch of tests to the next
MOST_VALUES = 300
FEW_PAIRS = 4  # a model with no more in a tile is not worth holding

PairScorers = Sequence[PairScorer]
Troubles = dict[int, list[Problem]]  # by a model's or a test's index
Made = tuple[Any, list[Problem]]  # the value is None for a group that is unusable


class Part(NamedTuple):
    """The pairs that one scorer has in a tile."""

    scorer: int  # its number
    pairs: Pairs
    positions: Sequence[int]  # of the pairs' tests. Those that parts share have the same.


Tile = Sequence[Part]


class Scores(NamedTuple):
    scores: np.ndarray  # NaN where a side is unusable
    model_problems: Troubles
    test_problems: Troubles


def scores_of_pairs(scorer: PairScorer, cache: Cache, pairs: Pairs) -> Scores:
    return scores_of_tile([scorer], cache, [Part(0, pairs, range(len(pairs.tests)))])[0]


def scores_of_tile(scorers: PairScorers, cache: Cache, tile: Tile) -> list[Scores]:
    models = _Models(cache, room=HELD_BYTES)
    parts = [_Scoring(scorers[part.scorer], part.pairs, models) for part in tile]
    turns = sorted(
        (position, number, column)
        for number, part in enumerate(tile)
        for column, position in enumerate(part.positions)
    )
    for _, own in groupby(turns, itemgetter(0)):
        item, made = None, {}
        for _, number, column in own:
            collection = parts[number].scorer.tests
            item = item or cache.turn_to(parts[number].pairs.tests[column])
            if collection.key not in made:
                made[collection.key] = _made(collection, item)
            parts[number].add_test(column, *made[collection.key])
        for part in parts:
            if part.tests.is_full:
                part.compare()
    for part in parts:
        part.compare()
    return [part.found for part in parts]


def bytes_in(value: Any) -> int:
    """Of a dict of arrays. What else a collection may hold is bounded by counting."""
    return sum([np.asarray(each).nbytes for each in value.values()]) if type(value) is dict else 0


def _made(collection: Collection[Any], item: Item) -> Made:
    item.cache.problems = []
    return item.get(collection), item.cache.problems


@dataclass
class _Batch:
    """Some of a side's usable values, and their groups' indices."""

    most_bytes: int
    values: list[Any] = field(default_factory=list)
    indices: list[int] = field(default_factory=list)
    n_bytes: int = 0

    def add(self, index: int, value: Any) -> None:
        if value is not None:
            self.values.append(value)
            self.indices.append(index)
            self.n_bytes += bytes_in(value)

    @property
    def is_full(self) -> bool:
        return self.n_bytes > self.most_bytes or len(self.values) >= MOST_VALUES

    def places(self, n_groups: int) -> np.ndarray:
        """Gives each group's place among the values, or -1."""
        places = np.full(n_groups, -1, np.int32)
        places[self.indices] = np.arange(len(self.indices))
        return places


@dataclass
class _Models:
    """Makes a tile's models. Those that will be wanted again are held, as far as `room` goes."""

    cache: Cache
    room: int  # in bytes
    held: dict[tuple[str, int], Made] = field(default_factory=dict)

    def get(self, collection: Collection[Any], group: Group, *, recurs: bool) -> Made:
        place = collection.key, id(group)
        if made := self.held.pop(place, None):
            self.room += bytes_in(made[0])
        else:
            made = _made(collection, self.cache.turn_to(group))
        if recurs and 0 < (size := bytes_in(made[0])) <= self.room:
            self.held[place] = made
            self.room -= size
        return made


class _Scoring:
    """A part's scores so far, and the tests that wait to be compared."""

    def __init__(self, scorer: PairScorer, pairs: Pairs, models: _Models) -> None:
        self.scorer, self.pairs, self.models = scorer, pairs, models
        self.found = Scores(np.full(len(pairs), np.nan), {}, {})
        self.pairs_left = np.bincount(pairs.rows)  # of each model
        self.is_frequent = self.pairs_left > FEW_PAIRS
        self.tests = _Batch(TEST_BYTES)

    def add_test(self, column: int, value: Any, problems: list[Problem]) -> None:
        self.tests.add(column, value)
        if problems:
            self.found.test_problems[column] = problems

    def compare(self) -> None:
        batch, self.tests = self.tests, _Batch(TEST_BYTES)
        if not batch.values:
            return
        scorer, pairs = self.scorer, self.pairs
        tests, test_places = scorer.gather(batch.values), batch.places(len(pairs.tests))
        met = np.flatnonzero((test_places >= 0)[pairs.columns])
        rows, columns = pairs.rows[met], test_places[pairs.columns[met]]
        self.pairs_left -= (n_met := np.bincount(rows, minlength=len(self.pairs_left)))
        for models in self._model_batches(np.flatnonzero(n_met).tolist()):
            places = models.places(len(pairs.models))[rows]
            own = np.flatnonzero(places >= 0)
            found = scorer.compare(scorer.gather(models.values), tests, places[own], columns[own])
            self.found.scores[met[own]] = found

    def _model_batches(self, rows: list[int]) -> Iterator[_Batch]:
        batch = _Batch(MODEL_BYTES)
        for row in rows:
            group = self.pairs.models[row]
            recurs = self.is_frequent[row] and self.pairs_left[row] > 0
            value, problems = self.models.get(self.scorer.models, group, recurs=recurs)
            if problems:
                self.found.model_problems[row] = problems
            batch.add(row, value)
            if batch.is_full:
                yield batch
                batch = _Batch(MODEL_BYTES)
        if batch.values:
            yield batch
