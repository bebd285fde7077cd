"""The tasks that workers run. Each reads from the store and writes to it, and returns addresses."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...cluster.memory import release_freed_memory
from ...cluster.retrying import patiently
from ...cluster.storage.index import write_temporary
from ...cluster.storage.packs import Entry, EntryRef
from ...cluster.storage.reader import Reader
from ...cluster.storage.store import Listing, Store
from ..data.utterances import Group
from ..items import AlreadyReportedError, Arrays, Collection, Item, Lifetime, Sum, add_up
from .cache import TaskCache, as_note
from .dealing import Wanted
from .originals import CheckedReading, TouchedError
from .probing import Original
from .tiles import PairScorers, Tile, bytes_in, scores_of_tile

PACK_BYTES = 32 << 20  # this bounds a task's memory, however large the models are
LARGE_TILE = 1_000_000  # pairs

Job = Callable[["PublishingCache", Any], None]


class TaskInput(NamedTuple):
    block: Any
    addresses: Mapping[str, Listing]  # by result group: what the task may read, if it exists
    originals: Mapping[str, Original]  # by path
    files: Mapping[Path, str]  # the keys of those that plugins hold
    temporary_group: str = ""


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
        cache = PublishingCache(store, reader, given, reading)
        try:
            job(cache, given.block)
        except Exception:
            reading.check()  # a file that changed is the likelier cause
            raise
    cache.publish()
    return TaskResult(cache.published, time.perf_counter() - began)


def write(
    store: Store,
    temporary_group: str,
    result_group: str,
    entries: Mapping[str, Entry],
    lifetime: Lifetime,
) -> Listing:
    """Publishes entries in the place that their lifetime calls for."""
    if lifetime == Lifetime.STORE:
        return store.write(result_group, entries)
    return write_temporary(store, temporary_group, result_group, entries)


class PublishingCache(TaskCache):
    """Also files the results that are made on the way, if they are to stay in the store."""

    def __init__(
        self, store: Store, reader: Reader, given: TaskInput, reading: CheckedReading
    ) -> None:
        self.known = {name: dict(listing) for name, listing in given.addresses.items()}
        super().__init__(reader, self.known)
        self.store, self.reading, self.temporary_group = store, reading, given.temporary_group
        self.published: dict[str, Listing] = {}
        self._fresh: dict[tuple[str, Lifetime], dict[str, Entry]] = {}
        self._n_bytes = 0

    def made(self, collection: Collection[Any], key: str, item: Item) -> Entry:
        lifetime = collection.lifetime(item.group)
        if not (entry := self._fresh.get((collection.key, lifetime), {}).get(key)):
            entry = super().made(collection, key, item)
            if lifetime == Lifetime.STORE:
                self.file(collection.key, key, entry)
        return entry

    def file(
        self, result_group: str, key: str, entry: Entry, lifetime: Lifetime = Lifetime.STORE
    ) -> None:
        if self._n_bytes > PACK_BYTES:
            self.publish()
        self._n_bytes += bytes_in(entry.arrays)
        self._fresh.setdefault((result_group, lifetime), {})[key] = entry

    def publish(self) -> None:
        self.reading.check()
        for (result_group, lifetime), entries in self._fresh.items():
            listing = write(self.store, self.temporary_group, result_group, entries, lifetime)
            self.known.setdefault(result_group, {}).update(listing)
            self.published.setdefault(result_group, {}).update(listing)
        self._fresh, self._n_bytes = {}, 0


def fill(
    collections: Sequence[Collection[Any]], cache: PublishingCache, block: Sequence[Wanted]
) -> None:
    for group, numbers in block:
        item = cache.turn_to(group)
        for collection in map(collections.__getitem__, numbers):
            entry = cache.entry(collection, item)
            if (lifetime := collection.lifetime(group)) != Lifetime.STORE:
                cache.file(collection.key, collection.key_for(group), entry, lifetime)


def sum_block(
    summand: Sum, result_group: str, cache: PublishingCache, block: tuple[str, Sequence[Group]]
) -> None:
    key, groups = block

    def compute() -> Arrays:
        with suppress(AlreadyReportedError):
            return summand.compute([Item(cache, group).given_to(summand) for group in groups])
        return {}

    cache.file(result_group, key, cache.entry_of(compute))


def sum_sums(
    result_group: str, cache: PublishingCache, block: tuple[str, Sequence[EntryRef]]
) -> None:
    key, addresses = block
    cache.file(result_group, key, Entry(add_up(map(cache.reader.read, addresses))))


def score_tile(
    scorers: PairScorers, cache: PublishingCache, block: tuple[Tile, Sequence[Sequence[str]]]
) -> None:
    """Files each test's scores, under the keys that come with each of the tile's parts."""
    tile, keys_by_part = block
    found = scores_of_tile(scorers, cache, tile)
    for part, keys, (scores, of_models, of_tests) in zip(tile, keys_by_part, found, strict=True):
        result_group, rows = scorers[part.scorer].key, part.pairs.rows
        bounds = [0, *np.cumsum(part.pairs.counts).tolist()]
        for column, (start, end) in enumerate(pairwise(bounds)):
            problems = of_tests.get(column, [])
            if of_models:
                problems = problems + [p for row in rows[start:end] for p in of_models.get(row, ())]
            entry = Entry({"scores": scores[start:end]}, as_note(problems) if problems else None)
            cache.file(result_group, keys[column], entry)
    if sum(len(part.pairs) for part in tile) > LARGE_TILE:
        release_freed_memory()  # since the client will need much for so long a list
