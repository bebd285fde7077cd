"""Telling a worker that is slow from one that is paused or frozen.

A missing heartbeat does not tell, since a task that holds the GIL stops it too. So a silent
worker's processor time is read from outside: on this machine, or else by its nanny.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from distributed import Client

LOOKS_BEFORE_PROBE = 2  # without a heartbeat, of which each look should find a new one
LOOKS_BEFORE_VERDICT = 4
NANNY_SECONDS = 2.0

State = Literal["healthy", "paused", "frozen", "silent"]  # a silent one's process cannot be seen


@dataclass
class WorkerHealth:
    """What the monitor has seen of one worker's heartbeats and processor time."""

    name: str
    process_id: int | None = None  # if it is on this machine
    stalled_seconds: float = 0.0  # since the last sign that it can work
    _stalled_looks: int = 0
    _silent_looks: int = 0
    _heartbeat: float | None = None
    _processor_seconds: float | None = None
    _is_seen_idle: bool = False

    @property
    def state(self) -> State:
        if self._stalled_looks < LOOKS_BEFORE_VERDICT:
            return "healthy"
        if self._silent_looks < LOOKS_BEFORE_VERDICT:
            return "paused"
        return "frozen" if self._is_seen_idle else "silent"

    @property
    def needs_probe(self) -> bool:
        return self._silent_looks >= LOOKS_BEFORE_PROBE

    def note_heartbeat(self, report: dict[str, Any], seconds: float) -> None:
        """Takes in the scheduler's report on the worker, `seconds` after the last one."""
        self._stalled_looks += 1
        self.stalled_seconds += seconds
        if report["last_seen"] == self._heartbeat:
            self._silent_looks += 1
            return
        was_silent = self.needs_probe
        self._heartbeat, self._silent_looks, self._processor_seconds = report["last_seen"], 0, None
        # A paused worker finishes the tasks that it has begun, which often frees the memory.
        is_executing = report["metrics"].get("task_counts", {}).get("executing")
        if report["status"] != "paused" or is_executing or was_silent:
            self._note_sign_of_life()

    def note_processor_time(self, seconds: float | None) -> None:
        self._is_seen_idle = seconds is not None and seconds == self._processor_seconds
        if seconds is None or self._is_seen_idle:
            return
        if self._processor_seconds is not None:
            self._note_sign_of_life()
        self._processor_seconds = seconds

    def _note_sign_of_life(self) -> None:
        self._stalled_looks, self.stalled_seconds = 0, 0.0


def probe(client: "Client", silent: dict[str, WorkerHealth], with_nannies: set[str]) -> None:
    """Reads the processor time of the silent workers, which are given by address."""
    if unplaced := [address for address, worker in silent.items() if not worker.process_id]:
        listeners = _listeners_here()
        for address in unplaced:
            silent[address].process_id = listeners.get(address.partition("://")[2])
    times = {address: _processor_time(worker.process_id) for address, worker in silent.items()}
    if elsewhere := [address for address in with_nannies & {*silent} if times[address] is None]:
        times |= client.sync(_ask_nannies, client, elsewhere)  # pyright: ignore[reportOperatorIssue]
    for address, worker in silent.items():
        worker.note_processor_time(times[address])


def _listeners_here() -> dict[str, int | None]:
    """Returns the process that listens at each HOST:PORT of this machine."""
    import psutil
    from distributed.comm.addressing import unparse_host_port

    with suppress(psutil.Error):  # macOS shows them to root alone
        sockets: list[Any] = psutil.net_connections("tcp")
        listening = [each for each in sockets if each.status == psutil.CONN_LISTEN]
        return {unparse_host_port(*each.laddr): each.pid for each in listening}
    return {}


def _processor_time(process_id: int | None) -> float | None:
    import psutil

    if process_id is not None:
        with suppress(psutil.Error):
            return sum(psutil.Process(process_id).cpu_times()[:2])
    return None


def _processor_time_at_nanny(dask_worker: Any) -> float | None:
    return _processor_time(dask_worker.pid)


async def _ask_nannies(client: Any, addresses: list[str]) -> dict[str, float | None]:
    import asyncio

    async def ask(address: str) -> float | None:
        with suppress(Exception):  # the nanny is frozen too, cut off, or has no segvox
            question = client.run(_processor_time_at_nanny, workers=[address], nanny=True)
            (answer,) = (await asyncio.wait_for(question, NANNY_SECONDS)).values()
            return answer
        return None

    return dict(zip(addresses, await asyncio.gather(*map(ask, addresses)), strict=True))
