"""What one task knows: the stored results that it may read, and those that it has added."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from ...cluster.storage.packs import Entry
from ...cluster.storage.reader import Reader
from ...cluster.storage.store import Listing
from ..items import AlreadyReportedError, Arrays, Cache, Collection, Item, Problem, Value


def as_note(problems: Iterable[Problem]) -> list[Problem] | None:
    return sorted({(fingerprint, why) for fingerprint, why in problems}) or None


class TaskCache(Cache):
    """One task's view of the store: what was there when it was sent, and what it has added."""

    def __init__(self, reader: Reader, addresses: Mapping[str, Listing]) -> None:
        super().__init__()
        self.reader, self._addresses = reader, addresses
        self.fresh: dict[str, dict[str, Entry]] = {}
        self.is_scoring = False

    def value(self, collection: Collection[Value], item: Item) -> Value:
        if not collection.is_stored:
            return self.computed(collection, item)
        key = collection.key_for(item.group)
        if address := self._addresses.get(collection.key, {}).get(key):
            entry = Entry(self.reader.read(address), address.note)
        elif self.is_scoring and collection.is_too_short_to_keep(item.group):
            return self.computed(collection, item)
        elif not (entry := self.fresh.get(collection.key, {}).get(key)):
            compute = partial(self.computed_arrays, collection, item)
            entry = self.put(collection.key, key, compute)
        self.problems += entry.note or ()
        if not entry.arrays:
            raise AlreadyReportedError
        return collection.from_arrays(entry.arrays)

    def put(self, result_group: str, key: str, compute: Callable[[], Any]) -> Entry:
        n_earlier = len(self.problems)
        arrays = compute() or {}
        return self.file(result_group, key, arrays, self.problems[n_earlier:])

    def file(
        self, result_group: str, key: str, arrays: Arrays, problems: Iterable[Problem]
    ) -> Entry:
        """Files a result with the problems met on the way, so that a later run knows them too."""
        entry = self.fresh.setdefault(result_group, {})[key] = Entry(arrays, as_note(problems))
        return entry
