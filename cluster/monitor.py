"""Watching a cluster's workers come and go, so that no wait is silent."""

import logging
import math
import time
from typing import TYPE_CHECKING, Any

from .errors import ClusterError

if TYPE_CHECKING:
    from distributed import Client

log = logging.getLogger("segvox")

FIRST_WORKER_SECONDS = 60.0
REMINDER_SECONDS = 60.0
NEWS_SECONDS = 5.0  # between lines, while a large cluster fills
SILENCE_SECONDS = 20.0
ANSWER_SECONDS = 120.0


def lost_scheduler() -> ClusterError:
    return ClusterError("lost the scheduler. The work so far is kept: run again to resume.")


def worker_name(address: str, name: Any) -> str:
    return address if name == address else f"{name} ({address})"


def identity(client: "Client", n_workers: int = 0) -> dict[str, Any]:
    """What the scheduler says of itself, and of so many of its workers (-1 is all)."""
    try:
        ask: Any = client.scheduler.identity  # pyright: ignore[reportOptionalMemberAccess]
        return client.sync(ask, n_workers=n_workers, callback_timeout=ANSWER_SECONDS)  # pyright: ignore[reportReturnType]
    except (OSError, AttributeError, RuntimeError):
        raise lost_scheduler() from None


class Lookout:
    """Gives up after `patience` seconds without workers.

    By default it waits as long as it takes, except for the first worker of a scheduler that was
    given by address: nothing says that one was asked for.
    """

    INTERVAL = 1.0

    def __init__(self, client: "Client", patience: float | None) -> None:
        self._client, self._patience = client, patience
        self._expects_workers = client.cluster is not None
        self._manned = self._roll_called = time.monotonic()
        self._told, self._told_at = "", -math.inf
        self._heartbeats: dict[str, float] = {}

    def look(self) -> int:
        """Says what has changed, and returns the number of threads."""
        about, now = identity(self._client), time.monotonic()
        if about["n_workers"]:
            self._manned, self._expects_workers = now, True
        elif now - self._manned > self._longest_wait():
            raise ClusterError(
                f"the scheduler has had no workers for {now - self._manned:.0f} s. Start some "
                f"(`dask worker {about['address']}`), or give them longer with --wait."
            )
        self._tell(about["n_workers"], about["total_threads"], now)
        if now - self._roll_called > SILENCE_SECONDS:
            self._roll_called = now
            self._call_the_roll()
        return about["total_threads"]

    def _longest_wait(self) -> float:
        if self._patience is not None:
            return self._patience
        return math.inf if self._expects_workers else FIRST_WORKER_SECONDS

    def _tell(self, n_workers: int, n_threads: int, now: float) -> None:
        news = f"Workers: {n_workers}, threads: {n_threads}" if n_workers else "No workers"
        if (n_queued := len(getattr(self._client.cluster, "plan", ())) - n_workers) > 0:
            news += f"; {n_queued} waiting in the queue, or starting"
        elif not n_workers:
            news += ": waiting for one to join"
        pause = NEWS_SECONDS if news != self._told else math.inf if n_workers else REMINDER_SECONDS
        if now - self._told_at > pause:
            self._told, self._told_at = news, now
            log.log(logging.INFO if n_workers else logging.WARNING, news)

    def _call_the_roll(self) -> None:
        workers = identity(self._client, n_workers=-1)["workers"]
        for address, worker in workers.items():
            if self._heartbeats.get(address) == worker["last_seen"]:
                log.warning(
                    "Worker %s is silent. Its tasks will go to others when the scheduler drops it "
                    "(Dask's distributed.scheduler.worker-ttl).",
                    worker_name(address, worker["name"]),
                )
        self._heartbeats = {address: worker["last_seen"] for address, worker in workers.items()}
