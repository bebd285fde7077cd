"""What one run knows of its store, shared by the stages that run side by side."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from .store import Listing, Store


class Shelves:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.listings: dict[str, Listing] = {}
        self.used: set[str] = set()  # all that the run refers to, which `clean` spares
        self.originals: dict[str, Any] = {}  # by path: what the files in keys were when hashed
        self.is_mistaken: Callable[[Any], bool] | None = None  # see `Store.listing`
        self._with_mistakes: set[str] = set()
        self._locks: dict[str, threading.RLock] = {}

    def __getitem__(self, shelf: str) -> Listing:
        return self.load(shelf, self.is_mistaken)

    def load(self, shelf: str, is_mistaken: Callable[[Any], bool] | None) -> Listing:
        if shelf not in self.listings:
            self.used.add(shelf)
            check = is_mistaken and partial(self._check, shelf, is_mistaken)
            self.listings.setdefault(shelf, self.store.listing(shelf, check))
        return self.listings[shelf]

    def _check(self, shelf: str, is_mistaken: Callable[[Any], bool], note: Any) -> bool:
        if verdict := is_mistaken(note):
            self._with_mistakes.add(shelf)
        return verdict

    def has_mistake(self, shelf: str) -> bool:
        """Whether an entry of the shelf is left out of its listing as mistaken."""
        self.load(shelf, self.is_mistaken)
        return shelf in self._with_mistakes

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
