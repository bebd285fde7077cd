"""What one run knows of its store, shared by the stages that run side by side."""

import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from ..keys import key_of
from .packs import Entry
from .store import Listing, Store


def write_temporary(
    store: Store, temporary_group: str, result_group: str, entries: Mapping[str, Entry]
) -> Listing:
    """Publishes entries of a result group among those that are removed when the run finishes."""
    named = {f"{result_group} {key}": entry for key, entry in entries.items()}
    return dict(zip(entries, store.write(temporary_group, named).values(), strict=True))


class StoreIndex:
    def __init__(self, store: Store, run: str = "") -> None:
        self.store = store
        # Each run has its own, so that one which finishes takes nothing from another.
        self.temporary_group = f"temporary-{key_of(run)}"
        self.listings: dict[str, Listing] = {}
        self.used: set[str] = set()  # all that the run refers to, which `clean` spares
        # By result group: the keys that were made ahead, and that no stage has yet asked for.
        self.uncounted: defaultdict[str, set[str]] = defaultdict(set)
        self.originals: dict[str, Any] = {}  # by path: what the files in keys were when hashed
        self.recordings: dict[str, Any] = {}  # by path: what those files were found to hold
        self.is_mistaken: Callable[[Any], bool] | None = None  # see `Store.listing`
        self._with_mistakes: set[str] = set()
        self._locks: dict[str, threading.RLock] = {}

    def __getitem__(self, result_group: str) -> Listing:
        return self.load(result_group, self.is_mistaken)

    def load(self, result_group: str, is_mistaken: Callable[[Any], bool] | None) -> Listing:
        """Returns a result group's listing, which is read from the store only once."""
        if result_group not in self.listings:
            self.used.add(result_group)
            check = is_mistaken and partial(self._check, result_group, is_mistaken)
            listing = self._temporary(result_group) | self.store.listing(result_group, check)
            self.listings.setdefault(result_group, listing)
        return self.listings[result_group]

    def _temporary(self, result_group: str) -> Listing:
        """Returns the result group's temporary entries that an interrupted attempt has left."""
        if result_group == self.temporary_group:
            return {}
        left, prefix = self.load(self.temporary_group, None), f"{result_group} "
        return {key.removeprefix(prefix): at for key, at in left.items() if key.startswith(prefix)}

    def _check(self, result_group: str, is_mistaken: Callable[[Any], bool], note: Any) -> bool:
        if verdict := is_mistaken(note):
            self._with_mistakes.add(result_group)
        return verdict

    def has_mistake(self, result_group: str) -> bool:
        """Tells whether an entry of the result group is left out of its listing as mistaken."""
        self.load(result_group, self.is_mistaken)
        return result_group in self._with_mistakes

    def has_all(self, result_group: str, keys: Iterable[str]) -> bool:
        return all(map(self[result_group].__contains__, keys))

    def add(self, listings: Mapping[str, Listing]) -> None:
        for result_group, listing in listings.items():
            # An utterance has the same key in many result groups, which then share one string.
            self[result_group].update(zip(map(sys.intern, listing), listing.values(), strict=True))

    def repair(self, result_group: str, map_: Callable[..., Iterable[None]]) -> None:
        """Removes a result group's damaged packs, so that they are made again when next needed."""
        list(map_(self.store.retract_if_damaged, self.store.packs(result_group)))
        self.listings.clear()

    def discard(self, result_group: str) -> None:
        self.store.remove(result_group)
        self.listings.pop(result_group, None)
        self.used.discard(result_group)

    def discard_temporary(self) -> None:
        self.discard(self.temporary_group)
        self.listings.clear()

    @contextmanager
    def writing(self, result_groups: Iterable[str]) -> Iterator[None]:
        """Makes a stage wait for a result that another is computing, rather than repeat it."""
        with ExitStack() as held:
            for result_group in sorted(result_groups):
                held.enter_context(self._locks.setdefault(result_group, threading.RLock()))
            yield
