"""Watching a cluster's workers come, go and stall, so that no wait is silent or endless."""

import logging
import math
import time
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any

from ..errors import ClusterError
from .health import State, WorkerHealth, probe

if TYPE_CHECKING:
    from distributed import Client

log = logging.getLogger("segvox")

LOOK_SECONDS = 1.0
FIRST_WORKER_SECONDS = 60.0
STALL_SECONDS = 120.0  # with every worker paused or frozen, unless --wait says otherwise
FROZEN_SECONDS = 20.0  # before a frozen worker is dropped
SILENT_SECONDS = 120.0  # before a silent worker is dropped, where another can be started
REMINDER_SECONDS = 60.0
NEWS_SECONDS = 5.0  # between lines, while a large cluster fills
ANSWER_SECONDS = 120.0
WORKERS_LISTED = 5

FAULTS: dict[State, str] = {
    "paused": "is paused by Dask, since it is near its memory limit",
    "frozen": "is frozen: it does not answer and uses no processor time",
    "silent": "does not answer",
}
MORE_MEMORY = "Give the workers more memory: about 1 GB for each thread."
WAKE_THEM = "See whether their processes or machines were stopped, or cut off."


def lost_scheduler() -> ClusterError:
    return ClusterError("lost the scheduler. The work so far is kept: run again to resume.")


def worker_name(address: str, name: Any) -> str:
    return address if name == address else f"{name} ({address})"


def listed(faults: list[str]) -> str:
    """Joins the first few lines on workers, and counts the others."""
    if len(faults) > WORKERS_LISTED:
        faults = [*faults[:WORKERS_LISTED], f"and {len(faults) - WORKERS_LISTED} more workers"]
    return "\n".join(faults)


def ask_scheduler(client: "Client", request: str, **arguments: Any) -> Any:
    try:
        ask = getattr(client.scheduler, request)
        return client.sync(ask, **arguments, callback_timeout=ANSWER_SECONDS)
    except (OSError, AttributeError, RuntimeError):
        raise lost_scheduler() from None


class WorkerMonitor:
    """Takes tasks from stalled workers, and gives up after `patience` seconds with none healthy.

    By default it waits for absent workers as long as it takes, except for the first worker of a
    scheduler that was given by address: nothing says that one was asked for.

    `resubmit` is given the keys of the tasks that wait on paused workers. `can_replace` says that
    a worker which is dropped will be followed by a new one.
    """

    def __init__(
        self,
        client: "Client",
        patience: float | None,
        resubmit: Callable[[Collection[str]], None],
        *,
        can_replace: bool = False,
    ) -> None:
        self._client, self._patience = client, patience
        self._resubmit, self._can_replace = resubmit, can_replace
        self._expects_workers = client.cluster is not None
        self._workers: dict[str, WorkerHealth] = {}  # by address
        self._faults: dict[str, State] = {}  # by name, including workers dropped in this stall
        self._stalled_seconds = 0.0
        self._looked_at = time.monotonic()
        self._told, self._told_at = "", -math.inf

    @property
    def interval(self) -> float:
        """The seconds between looks. Like Dask's heartbeats, they are rarer in a large cluster."""
        return LOOK_SECONDS * (1 + len(self._workers) / 50)

    def look(self) -> int:
        """Acts on what has changed, and returns the number of threads."""
        about, now = ask_scheduler(self._client, "identity", n_workers=-1), time.monotonic()
        # Time in which this process was itself suspended is not held against the workers.
        seconds, self._looked_at = min(now - self._looked_at, 4 * self.interval), now
        self._check_heartbeats(about["workers"], seconds)
        self._warn_of_faults()
        if self._workers:
            self._expects_workers = True
            self._stalled_seconds = min(each.stalled_seconds for each in self._workers.values())
        else:
            self._stalled_seconds += seconds
        if not self._with_state("healthy") and self._stalled_seconds > self._longest_wait():
            raise self._failure(about["address"])
        self._relieve_stalled_workers()
        self._tell(about["n_workers"], about["total_threads"], now)
        return about["total_threads"]

    def _check_heartbeats(self, reports: dict[str, Any], seconds: float) -> None:
        self._workers = {
            address: self._workers.get(address) or self._new_worker(address, report["name"])
            for address, report in reports.items()
        }
        for address, worker in self._workers.items():
            worker.note_heartbeat(reports[address], seconds)
        if silent := {address: each for address, each in self._workers.items() if each.needs_probe}:
            probe(self._client, silent, {each for each in silent if reports[each]["nanny"]})

    def _new_worker(self, address: str, name: Any) -> WorkerHealth:
        return WorkerHealth(worker_name(address, name))

    def _with_state(self, state: State) -> list[str]:
        return [address for address, worker in self._workers.items() if worker.state == state]

    def _warn_of_faults(self) -> None:
        faults: dict[str, State] = {
            each.name: each.state for each in self._workers.values() if each.state != "healthy"
        }
        for name, state in faults.items():
            if self._faults.get(name) != state:
                log.warning("Worker %s %s.", name, FAULTS[state])
        self._faults = faults if self._with_state("healthy") else self._faults | faults

    def _relieve_stalled_workers(self) -> None:
        if paused := self._with_state("paused"):
            waiting = ask_scheduler(self._client, "processing", workers=None)
            self._resubmit({key for address in paused for key in waiting.get(address, ())})
        limits = {"frozen": FROZEN_SECONDS}
        if self._can_replace:
            limits["silent"] = SILENT_SECONDS
        elif not self._with_state("healthy"):
            return  # the run's only hope is that one of them wakes
        for address, worker in self._workers.items():
            if worker.stalled_seconds > limits.get(worker.state, math.inf):
                log.warning("Going on without worker %s. Others get its tasks.", worker.name)
                self._drop(address)

    def _drop(self, address: str) -> None:
        # Being expected, the loss is not counted against the worker's tasks.
        reason = f"segvox-frozen-worker-{time.time()}"
        ask_scheduler(
            self._client, "unregister", address=address, stimulus_id=reason, expected=True
        )

    def _n_queued(self) -> int:
        return max(0, len(getattr(self._client.cluster, "plan", ())) - len(self._workers))

    def _longest_wait(self) -> float:
        if self._patience is not None:
            return self._patience
        if not self._workers:
            return math.inf if self._expects_workers else FIRST_WORKER_SECONDS
        return math.inf if self._n_queued() or self._with_state("silent") else STALL_SECONDS

    def _failure(self, scheduler: str) -> ClusterError:
        if not self._faults:
            return ClusterError(self._no_workers(scheduler))
        faults = [f"worker {name} {FAULTS[state]}." for name, state in self._faults.items()]
        cure = MORE_MEMORY if "paused" in self._faults.values() else WAKE_THEM
        return ClusterError(
            f"no worker has been able to go on for {self._stalled_seconds:.0f} s:\n"
            f"{listed(faults)}\n"
            f"{cure} The work so far is kept: run again to resume, or wait longer with --wait."
        )

    def _no_workers(self, scheduler: str) -> str:
        cure = f"Start some (`dask worker {scheduler}`)"
        if n_queued := self._n_queued():
            cure = f"See why {n_queued} are still in the queue, or starting"
        return (
            f"the scheduler has had no workers for {self._stalled_seconds:.0f} s. {cure}, "
            "or give them longer with --wait."
        )

    def _tell(self, n_workers: int, n_threads: int, now: float) -> None:
        news = f"Workers: {n_workers}, threads: {n_threads}" if n_workers else "No workers"
        for state in FAULTS:
            if stalled := self._with_state(state):
                news += f"; {len(stalled)} {state}"
        if n_queued := self._n_queued():
            news += f"; {n_queued} waiting in the queue, or starting"
        elif not n_workers:
            news += ": waiting for one to join"
        is_moving = bool(self._with_state("healthy"))
        if is_moving and news == self._told:
            return
        pause = REMINDER_SECONDS if news == self._told else NEWS_SECONDS
        if now - self._told_at > pause:
            self._told, self._told_at = news, now
            log.log(logging.INFO if is_moving else logging.WARNING, news)
