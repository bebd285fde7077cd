"""The tasks that workers run. Each reads from the store and writes to it, and returns addresses."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...cluster.retrying import patiently
from ...cluster.storage.packs import Entry, EntryRef
from ...cluster.storage.reader import Reader
from ...cluster.storage.store import Listing, Store
from ..data.utterances import Group, Pairs
from ..items import AlreadyReportedError, Arrays, Collection, Item, PairScorer, Problem, Sum, add_up
from .cache import TaskCache
from .originals import CheckedReading, TouchedError
from .probing import Original
from .tiles import bytes_in, scores_of_pairs

PACK_BYTES = 32 << 20  # this bounds a task's memory, however large the models are

Job = Callable[[TaskCache, Any], None]


class TaskInput(NamedTuple):
    block: Any
    addresses: Mapping[str, Listing]  # by result group: what the task may read, if it exists
    originals: Mapping[str, Original]  # by path
    files: Mapping[Path, str]  # the keys of those that plugins hold


class TaskResult(NamedTuple):
    listings: dict[str, Listing]  # by result group
    seconds: float


def run_task(store: Store, job: Job, given: TaskInput) -> TaskResult:
    """Runs `job(cache, block)`, and publishes a pack for each result group that it added to."""
    with suppress(TouchedError):
        return patiently(_attempt, store, job, given)
    return patiently(_attempt, store, job, given)


def _attempt(store: Store, job: Job, given: TaskInput) -> TaskResult:
    began, reading = time.perf_counter(), CheckedReading(given.originals, given.files)
    with store.reader() as reader, reading:
        cache = PublishingCache(store, reader, given.addresses, reading)
        try:
            job(cache, given.block)
        except Exception:
            reading.check()  # a file that changed is the likelier cause
            raise
    cache.publish()
    return TaskResult(cache.published, time.perf_counter() - began)


class PublishingCache(TaskCache):
    def __init__(
        self,
        store: Store,
        reader: Reader,
        addresses: Mapping[str, Listing],
        reading: CheckedReading,
    ) -> None:
        self.known = {result_group: dict(listing) for result_group, listing in addresses.items()}
        super().__init__(reader, self.known)
        self.store, self.reading, self.n_bytes = store, reading, 0
        self.published: dict[str, Listing] = {}

    def file(
        self, result_group: str, key: str, arrays: Arrays, problems: Iterable[Problem]
    ) -> Entry:
        if self.n_bytes > PACK_BYTES:
            self.publish()
        self.n_bytes += bytes_in(arrays)
        return super().file(result_group, key, arrays, problems)

    def publish(self) -> None:
        self.reading.check()
        for result_group, entries in self.fresh.items():
            listing = self.store.write(result_group, entries)
            self.known.setdefault(result_group, {}).update(listing)
            self.published.setdefault(result_group, {}).update(listing)
        self.fresh, self.n_bytes = {}, 0


def fill(collection: Collection[Arrays], cache: TaskCache, groups: Sequence[Group]) -> None:
    for group in groups:
        Item(cache, group).get(collection)


def sum_block(
    summand: Sum, result_group: str, cache: TaskCache, block: tuple[str, Sequence[Group]]
) -> None:
    key, groups = block

    def compute() -> Arrays:
        with suppress(AlreadyReportedError):
            return summand.compute([Item(cache, group).given_to(summand) for group in groups])
        return {}

    cache.put(result_group, key, compute)


def sum_sums(result_group: str, cache: TaskCache, block: tuple[str, Sequence[EntryRef]]) -> None:
    key, addresses = block
    cache.put(result_group, key, lambda: add_up(map(cache.reader.read, addresses)))


class Tile(NamedTuple):
    """Some tests, each with the models to be scored on it."""

    keys: Sequence[str]
    tests: Sequence[Group]
    models: Sequence[Group]
    rows: np.ndarray  # indices into `models`, test after test
    counts: np.ndarray  # of each test's rows


def score_tile(scorer: PairScorer, cache: TaskCache, tile: Tile) -> None:
    rows, columns = tile.rows, np.repeat(np.arange(len(tile.tests)), tile.counts)
    pairs = Pairs(tile.models, tile.tests, rows, columns)
    cache.is_scoring = True
    scores, model_problems, test_problems = scores_of_pairs(scorer, cache, pairs)
    for column, (start, end) in enumerate(pairwise([0, *np.cumsum(tile.counts).tolist()])):
        problems = [*test_problems.get(column, ())]
        if model_problems:
            problems += [p for row in rows[start:end] for p in model_problems.get(row, ())]
        cache.file(scorer.key, tile.keys[column], {"scores": scores[start:end]}, problems)
