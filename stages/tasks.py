"""The tasks that workers run. Each reads from the store and writes to it, and returns addresses."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..cluster.packs import Address, Arrays, Entry
from ..cluster.reader import Reader
from ..cluster.retrying import patiently
from ..cluster.store import Listing, Store
from .data.originals import CheckedReading, TouchedError
from .data.survey import Original
from .data.utterances import Group
from .items import Collection, Computation, Desk, Item, NotedError, Problem, Sum, item_for

# These bound a task's memory, however large the models are.
PACK_BYTES = 32 << 20
TEST_BYTES, MODEL_BYTES = 24 << 20, 8 << 20  # compared at once: each part of tests reads all models
MOST_VALUES = 300


class Order(NamedTuple):
    block: Any
    addresses: Mapping[str, Listing]  # by shelf: what exists already of all that the task may read
    originals: Mapping[str, Original]  # by path
    files: Mapping[Path, str]  # the keys of those that plugins hold


class Receipt(NamedTuple):
    listings: dict[str, Listing]  # by shelf
    seconds: float


@dataclass(frozen=True)
class Task:
    """Runs `job(desk, block)` and publishes a pack for each shelf that it added to."""

    store: Store
    job: Callable[[Desk, Any], None]

    def __call__(self, order: Order) -> Receipt:
        with suppress(TouchedError):
            return patiently(self._run, order)
        return patiently(self._run, order)

    def _run(self, order: Order) -> Receipt:
        began, reading = time.perf_counter(), CheckedReading(order.originals, order.files)
        with self.store.reader() as reader, reading:
            desk = PublishingDesk(self.store, reader, order.addresses, reading)
            try:
                self.job(desk, order.block)
            except Exception:
                reading.check()  # a file that changed is the likelier cause
                raise
        desk.publish()
        return Receipt(desk.published, time.perf_counter() - began)


class PublishingDesk(Desk):
    def __init__(
        self,
        store: Store,
        reader: Reader,
        addresses: Mapping[str, Listing],
        reading: CheckedReading,
    ) -> None:
        self.known = {shelf: dict(listing) for shelf, listing in addresses.items()}
        super().__init__(reader, self.known)
        self.store, self.reading, self.n_bytes = store, reading, 0
        self.published: dict[str, Listing] = {}

    def file(self, shelf: str, key: str, arrays: Arrays, problems: Iterable[Problem]) -> Entry:
        if self.n_bytes > PACK_BYTES:
            self.publish()
        self.n_bytes += bytes_in(arrays)
        return super().file(shelf, key, arrays, problems)

    def publish(self) -> None:
        self.reading.check()
        for shelf, entries in self.fresh.items():
            listing = self.store.write(shelf, entries)
            self.known.setdefault(shelf, {}).update(listing)
            self.published.setdefault(shelf, {}).update(listing)
        self.fresh, self.n_bytes = {}, 0


def bytes_in(value: Any) -> int:
    """Of a dict of arrays. What else a collection may hold is bounded by counting."""
    return sum(np.asarray(each).nbytes for each in value.values()) if type(value) is dict else 0


def fill(collection: Collection[Arrays], desk: Desk, groups: Sequence[Group]) -> None:
    for group in groups:
        Item(desk, group).get(collection)


def sum_block(summand: Sum, shelf: str, desk: Desk, block: tuple[str, Sequence[Group]]) -> None:
    key, groups = block

    def compute() -> Arrays:
        with suppress(NotedError):
            return summand.compute([item_for(summand, Item(desk, group)) for group in groups])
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

    models: Collection[Any]
    tests: Collection[Any]

    def gather(self, values: list[Any]) -> Any:
        """Some of a side's values, in the form that `compare` wants them."""
        return values

    def compare(self, models: Any, tests: Any, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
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
    rows, columns = tile.rows, np.repeat(np.arange(len(tile.tests)), tile.counts)
    scores = np.full(len(rows), np.nan)
    model_problems, test_problems = {}, {}
    parts = partial(_parts, desk, comparison.gather)
    for tests, test_places in parts(comparison.tests, tile.tests, TEST_BYTES, test_problems):
        column_of = test_places[columns]
        for models, places in parts(comparison.models, tile.models, MODEL_BYTES, model_problems):
            if (own := ((row_of := places[rows]) >= 0) & (column_of >= 0)).any():
                scores[own] = comparison.compare(models, tests, row_of[own], column_of[own])
    for column, (start, end) in enumerate(pairwise([0, *np.cumsum(tile.counts).tolist()])):
        problems = [*test_problems.get(column, ())]
        if model_problems:
            problems += [p for row in rows[start:end] for p in model_problems.get(row, ())]
        desk.file(comparison.key, tile.keys[column], {"scores": scores[start:end]}, problems)


def _parts(
    desk: Desk,
    gather: Callable[[list[Any]], Any],
    collection: Collection[Any],
    groups: Sequence[Group],
    most_bytes: int,
    problems: dict[int, Any],
) -> Iterator[tuple[Any, np.ndarray]]:
    """The usable groups' values, some at a time, with each group's place among those, or -1.

    The troubled groups' problems go into `problems`, by position.
    """
    values, places, n_bytes = [], np.full(len(groups), -1), 0
    for position, group in enumerate(groups):
        desk.problems = []
        if (value := Item(desk, group).get(collection)) is not None:
            places[position] = len(values)
            values.append(value)
            n_bytes += bytes_in(value)
        if desk.problems:
            problems[position] = desk.problems
        is_full = n_bytes > most_bytes or len(values) == MOST_VALUES
        if values and (is_full or position == len(groups) - 1):
            part = gather(values), places
            values, places, n_bytes = [], np.full(len(groups), -1), 0
            yield part
