"""The tasks that workers run. Each reads from the store and writes to it, and returns addresses."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..cluster.packs import Arrays
from ..cluster.store import Address, Listing, Store
from .items import Collection, Computation, Desk, Item, NotedError, Sum
from .utterances import Group


class Receipt(NamedTuple):
    listings: dict[str, Listing]  # by shelf
    seconds: float


@dataclass(frozen=True)
class Task:
    """Runs `job(desk, block)` and publishes a pack for each shelf that it added to."""

    store: Store
    job: Callable[[Desk, Any], None]

    def __call__(self, order: tuple[Any, Mapping[str, Listing]]) -> Receipt:
        block, addresses = order
        began = time.perf_counter()
        with self.store.reader() as reader:
            desk = Desk(reader, addresses)
            self.job(desk, block)
        listings = {shelf: self.store.write(shelf, new) for shelf, new in desk.fresh.items()}
        return Receipt(listings, time.perf_counter() - began)


def fill(collection: Collection[Arrays], desk: Desk, groups: Sequence[Group]) -> None:
    for group in groups:
        Item(desk, group).get(collection)


def sum_block(summand: Sum, shelf: str, desk: Desk, block: tuple[str, Sequence[Group]]) -> None:
    key, groups = block

    def compute() -> Arrays:
        with suppress(NotedError):
            return summand.compute([Item(desk, group) for group in groups])
        return {}

    desk.put(shelf, key, compute)


def sum_sums(shelf: str, desk: Desk, block: tuple[str, Sequence[Address]]) -> None:
    key, addresses = block
    desk.put(shelf, key, lambda: add_up(map(desk.reader.read, addresses)))


def add_up(terms: Iterable[Arrays]) -> Arrays:
    total: dict[str, np.ndarray] = {}
    for term in terms:
        for name, values in term.items():
            total[name] = total[name] + values if name in total else values
    return total


class Comparison(Computation):
    """Scores the values of one collection, as models, on those of another, as tests."""

    models_at_once: ClassVar[int] = 256  # in a task's memory

    models: Collection[Any]
    tests: Collection[Any]

    def compare(
        self, models: Sequence[Any], tests: Sequence[Any], rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        """The score of `models[rows[i]]` on `tests[columns[i]]`, whatever else is in the tile."""
        raise NotImplementedError

    def weight(self, test: Group) -> float:
        """A test's share of a block, in seconds of audio."""
        return sum(utterance.seconds for utterance in test)


class Tile(NamedTuple):
    """Some tests, each with the models to be scored on it."""

    keys: Sequence[str]
    tests: Sequence[Group]
    models: Sequence[Group]
    rows: np.ndarray  # indices into `models`, test after test
    counts: np.ndarray  # of each test's rows


def score_tile(comparison: Comparison, desk: Desk, tile: Tile) -> None:
    """A pair with an unusable side scores NaN."""
    tests, test_problems = _load(desk, comparison.tests, tile.tests)
    rows, columns = tile.rows, np.repeat(np.arange(len(tile.tests)), tile.counts)
    scores = np.full(len(rows), np.nan)
    model_problems = {}
    for first in range(0, len(tile.models), comparison.models_at_once):
        some = tile.models[first : first + comparison.models_at_once]
        models, problems = _load(desk, comparison.models, some)
        model_problems |= {first + row: found for row, found in problems.items()}
        row_of = _positions([first + row for row in models], len(tile.models))[rows]
        column_of = _positions([*tests], len(tile.tests))[columns]
        if (wanted := (row_of >= 0) & (column_of >= 0)).any():
            sides = [*models.values()], [*tests.values()]
            scores[wanted] = comparison.compare(*sides, row_of[wanted], column_of[wanted])
    for column, (start, end) in enumerate(pairwise([0, *np.cumsum(tile.counts).tolist()])):
        problems = [*test_problems.get(column, ())]
        if model_problems:
            problems += [p for row in rows[start:end] for p in model_problems.get(row, ())]
        desk.file(comparison.key, tile.keys[column], {"scores": scores[start:end]}, problems)


def _load(
    desk: Desk, collection: Collection[Any], groups: Sequence[Group]
) -> tuple[dict[int, Any], dict[int, Any]]:
    """The usable groups' values and the troubled groups' problems, by position."""
    values, problems = {}, {}
    for position, group in enumerate(groups):
        desk.problems = []
        if (value := Item(desk, group).get(collection)) is not None:
            values[position] = value
        if desk.problems:
            problems[position] = desk.problems
    return values, problems


def _positions(present: Sequence[int], size: int) -> np.ndarray:
    positions = np.full(size, -1)
    positions[list(present)] = np.arange(len(present))
    return positions
