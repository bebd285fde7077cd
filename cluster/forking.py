"""Local workers as forks of this process: they import nothing again, and share no GIL."""

import asyncio
import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from typing import TYPE_CHECKING

from .errors import ClusterError
from .local import SETTINGS, local_cluster, worker_options
from .pool import DaskPool

if TYPE_CHECKING:
    from distributed import Client, Security

MOST_PROCESSES = 16  # further cores become threads, which take less memory
WORKER_LOST = (
    "a worker process ended, most likely for want of memory. The work so far is kept: "
    "run again, with fewer --workers if it recurs."
)


def can_fork() -> bool:
    """Another thread's locks would stay held in a fork, and other systems' libraries object."""
    return sys.platform == "linux" and threading.active_count() == 1


class ForkedPool(DaskPool):
    """Forks at once, before the run has threads. The forks sleep until the first task."""

    def __init__(self, n_workers: int | None, *, dashboard: bool = False) -> None:
        import distributed  # noqa: F401 (once, for all the forks)
        from dask.system import CPU_COUNT

        super().__init__(lambda: self._cluster(dashboard))
        n_workers = n_workers or CPU_COUNT
        n_processes = min(n_workers, MOST_PROCESSES)
        context = multiprocessing.get_context("fork")
        self._lifelines: list[Connection] = []
        self._processes = []
        for number in range(n_processes):
            theirs, ours = context.Pipe(duplex=False)
            self._lifelines.append(ours)
            n_threads = len(range(number, n_workers, n_processes))
            process = context.Process(target=self._serve, args=(theirs, n_threads), daemon=True)
            process.start()
            theirs.close()
            self._processes.append(process)

    @contextmanager
    def _cluster(self, dashboard: bool) -> Iterator["Client"]:
        with local_cluster(0, dashboard=dashboard) as client:
            try:
                for lifeline in self._lifelines:
                    lifeline.send((client.cluster.scheduler_address, client.security))  # pyright: ignore[reportOptionalMemberAccess]
                threading.Thread(target=self._watch, daemon=True).start()
                yield client
            finally:
                self._end_forks()

    def _begin(self, client: "Client") -> None:
        self.n_threads = len(self._processes)  # they are still joining

    def _watch(self) -> None:
        wait([process.sentinel for process in self._processes])
        if not self._failure:
            self.stop(ClusterError(WORKER_LOST))

    def _end_forks(self) -> None:
        for process in self._processes:
            process.kill()
            process.join()

    def close(self) -> None:
        super().close()
        self._end_forks()

    def _serve(self, lifeline: Connection, n_threads: int) -> None:
        """In a fork. The pipe closes when the run ends, however that happens, and ends the fork."""
        for each in self._lifelines:
            each.close()
        for number in (signal.SIGINT, signal.SIGHUP):  # the terminal's are for the run to act on
            signal.signal(number, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        logging.disable(logging.CRITICAL)
        with suppress(EOFError):
            address, keys = lifeline.recv()
            threading.Thread(target=_exit_with_run, args=(lifeline,), daemon=True).start()
            asyncio.run(_work(address, keys, n_threads))


def _exit_with_run(lifeline: Connection) -> None:
    lifeline.poll(None)
    os._exit(0)


async def _work(address: str, keys: "Security", n_threads: int) -> None:
    import dask.config
    from distributed import Worker

    dask.config.set(SETTINGS)
    async with Worker(address, **worker_options(keys, n_threads)) as worker:
        await worker.finished()
