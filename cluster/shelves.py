"""What one run knows of its store, shared by the stages that run side by side."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager

from .store import Listing, Store


class Shelves:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.listings: dict[str, Listing] = {}
        self.used: set[str] = set()  # all that the run refers to, which `clean` spares
        self._locks: dict[str, threading.RLock] = {}

    def __getitem__(self, shelf: str) -> Listing:
        if shelf not in self.listings:
            self.used.add(shelf)
            self.listings.setdefault(shelf, self.store.listing(shelf))
        return self.listings[shelf]

    def add(self, listings: Mapping[str, Listing]) -> None:
        for shelf, listing in listings.items():
            self[shelf].update(listing)

    def discard(self, shelf: str) -> None:
        self.store.remove(shelf)
        self.listings.pop(shelf, None)
        self.used.discard(shelf)

    @contextmanager
    def writing(self, shelves: Iterable[str]) -> Iterator[None]:
        """Makes a stage wait for a result that another is computing, rather than repeat it."""
        with ExitStack() as held:
            for shelf in sorted(shelves):
                held.enter_context(self._locks.setdefault(shelf, threading.RLock()))
            yield
