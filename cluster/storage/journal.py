"""What each run says of itself in its store: how far it is, and which result groups it refers to.

An entry is a pack like any other. A run writes a new one and then removes its last, so that there
is a whole one at every moment.
"""

import os
import secrets
import socket
import time
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Literal

import psutil

from ..errors import ClusterError
from .packs import Entry
from .store import Store

RESULT_GROUP = "runs"
OWN_FOLDER = ".."  # the name of a run whose folder holds the store, wherever the two are moved
HEARTBEAT_SECONDS = 20.0
SILENCE_SECONDS = 300.0  # after which a run on another machine counts as dead
READINGS = 5


@dataclass(frozen=True)
class Attempt:
    """One process's work on a run."""

    run: str  # its folder, or OWN_FOLDER
    title: str
    state: Literal["running", "finished", "failed", "stopped"] = "running"
    error: str = ""
    stages: list[dict[str, Any]] = field(default_factory=list)
    shelves: list[str] = field(default_factory=list)  # the result groups that it refers to
    name: str = field(default_factory=lambda: secrets.token_hex(8))
    host: str = field(default_factory=socket.gethostname)
    process: int = field(default_factory=os.getpid)
    began: float = field(default_factory=time.time)
    updated: float = 0.0

    @property
    def is_here(self) -> bool:
        return self.host == socket.gethostname()

    @property
    def is_under_way(self) -> bool:
        if self.state != "running":
            return False
        if not self.is_here:
            return time.time() - self.updated < SILENCE_SECONDS
        try:
            process = psutil.Process(self.process)
            is_the_same = process.create_time() < self.began + 2  # numbers are used again
            return is_the_same and process.status() != psutil.STATUS_ZOMBIE
        except psutil.Error:
            return False


class Journal:
    """Writes one attempt's entries."""

    def __init__(self, store: Store, attempt: Attempt) -> None:
        self._store, self.attempt = store, attempt
        self._pack: str | None = None

    def write(self, **news: Any) -> None:
        """Writes if there is news, or else now and then to show that the run lives."""
        attempt, now = replace(self.attempt, **news), time.time()
        if attempt != self.attempt or now - attempt.updated > HEARTBEAT_SECONDS:
            attempt = replace(attempt, updated=now)
            listing = self._store.write(RESULT_GROUP, {attempt.name: Entry({}, asdict(attempt))})
            if self._pack:
                self._store.remove(self._pack)
            self.attempt, self._pack = attempt, listing[attempt.name].pack

    def supersede_earlier(self) -> None:
        """Removes the earlier attempts of a finished run, which no longer needs their results."""
        for pack, other in entries(self._store).items():
            is_earlier = other.run == self.attempt.run and pack != self._pack
            if is_earlier and not other.is_under_way:
                self._store.remove(pack)


def entries(store: Store) -> dict[str, Attempt]:
    """Returns the journal's entries by pack, from the oldest to the newest."""
    records, packs = {}, None
    for _ in range(READINGS):  # a pack may give way to the next between listing and reading
        previous, packs = packs, store.packs(RESULT_GROUP)
        if packs == previous:
            break
        records |= store.records([pack for pack in packs if pack not in records])
        if records.keys() >= {*packs}:
            break
    known = {each.name for each in fields(Attempt)}
    attempts = {
        pack: Attempt(**{name: value for name, value in note.items() if name in known})
        for pack, record in records.items()
        for note in record["notes"]
        if note
    }
    return dict(sorted(attempts.items(), key=lambda item: (item[1].began, item[1].updated)))


def attempts(store: Store) -> list[Attempt]:
    """Returns the latest entry of each attempt, from the oldest to the newest."""
    return [*{attempt.name: attempt for attempt in entries(store).values()}.values()]


def check_store(store: Store, attempt: str) -> None:
    """Checks that a worker sees the run's store, and not a folder of its own at that path."""
    store.refresh(f"{RESULT_GROUP}/{attempt}")  # a change in the group also ends its cached listing
    if not any(each.name == attempt for each in attempts(store)):
        raise ClusterError(
            f"it does not see the store {store.url}. Put --out or --store on a file system that "
            "all machines mount at the same path, or at a URL such as s3://bucket/store."
        )
    store.remove(store.write(RESULT_GROUP, {"trial": Entry({})})["trial"].pack)
