"""What one task knows: the stored results that it may read, and those that it has added."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from ...cluster.storage.packs import Entry
from ...cluster.storage.reader import Reader
from ...cluster.storage.store import Listing
from ..data.utterances import LONGEST_CACHED, Group, Utterance, seconds_of
from ..items import AlreadyReportedError, Cache, Collection, Item, Problem, Value


def as_note(problems: Iterable[Problem]) -> list[Problem] | None:
    return sorted({(fingerprint, why) for fingerprint, why in problems}) or None


class TaskCache(Cache):
    """Reads the results that the store held when the task was sent, and makes the others."""

    def __init__(self, reader: Reader, addresses: Mapping[str, Listing]) -> None:
        super().__init__()
        self.reader, self.addresses = reader, addresses
        self._at_hand: dict[tuple[str, str], Entry] | None = None
        self._audio: dict[str, Utterance] = {}  # by fingerprint

    def turn_to(self, group: Group) -> Item:
        """Unless it is long, its audio and its results stay at hand until the next item."""
        self._at_hand = {} if seconds_of(group) <= LONGEST_CACHED else None
        self._audio.clear()
        return Item(self, group)

    def audio_of(self, utterance: Utterance) -> Utterance:
        if self._at_hand is None:
            return utterance
        if utterance.fingerprint not in self._audio:
            self._audio[utterance.fingerprint] = utterance.cached()
        return self._audio[utterance.fingerprint]

    def value(self, collection: Collection[Value], item: Item) -> Value:
        if not collection.is_stored:
            return self.computed(collection, item)
        entry = self.entry(collection, item)
        if entry.note:
            self.problems += entry.note
        if not entry.arrays:
            raise AlreadyReportedError
        return collection.from_arrays(entry.arrays)

    def entry(self, collection: Collection[Any], item: Item) -> Entry:
        result_group, key = place = collection.key, collection.key_for(item.group)
        if self._at_hand and (entry := self._at_hand.get(place)):
            return entry
        if address := self.addresses.get(result_group, {}).get(key):
            entry = Entry(self.reader.read(address), address.note)
        else:
            entry = self.made(collection, key, item)
        if self._at_hand is not None:
            self._at_hand[place] = entry
        return entry

    def made(self, collection: Collection[Any], key: str, item: Item) -> Entry:
        return self.entry_of(partial(self.computed_arrays, collection, item))

    def entry_of(self, compute: Callable[[], Any]) -> Entry:
        """Makes a result, with the problems met on the way, so that a later run knows them too."""
        n_earlier = len(self.problems)
        arrays = compute() or {}
        return Entry(arrays, as_note(self.problems[n_earlier:]))
