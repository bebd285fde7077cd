"""Local workers as forks of this process: they import nothing again, and share no GIL."""

import asyncio
import gc
import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from typing import TYPE_CHECKING, Any

from ..errors import ClusterError
from .health import WorkerHealth
from .local import SETTINGS, local_cluster, send_at_once, worker_options
from .monitor import STALL_SECONDS, WAKE_THEM, WorkerMonitor
from .payloads import tune_the_process
from .pool import DaskPool, StoppedError

if TYPE_CHECKING:
    from distributed import Client, Security

MOST_PROCESSES = 16  # further cores become threads, which take less memory
JOINING_SECONDS = 10.0  # which the forks get on a busy machine, however short --wait is
WORKER_LOST = (
    "a worker process ended, most likely for want of memory. The work so far is kept: "
    "run again, with fewer --workers if it recurs."
)


class ForkedPool(DaskPool):
    """Forks at once, before the run has threads.

    Each process calls `prepare` while it has nothing else to do. The forks then sleep until the
    cluster starts.
    """

    def __init__(
        self,
        n_workers: int | None,
        patience: float | None = None,
        *,
        dashboard: bool = False,
        prepare: Callable[[], None] = lambda: None,
    ) -> None:
        import distributed  # noqa: F401 (once, for all the forks)
        from dask.system import CPU_COUNT

        super().__init__(self._cluster)
        self._patience, self._dashboard, self._prepare = patience, dashboard, prepare
        self._threads: list[threading.Thread] = []
        self._dropped: set[int | None] = set()  # the frozen forks, which the run does without
        n_workers = n_workers or CPU_COUNT
        n_processes = min(n_workers, MOST_PROCESSES)
        context = multiprocessing.get_context("fork")
        self._pipes: list[Connection] = []
        self._processes = []
        for number in range(n_processes):
            theirs, ours = context.Pipe(duplex=False)
            self._pipes.append(ours)
            n_threads = len(range(number, n_workers, n_processes))
            process = context.Process(target=self._serve, args=(theirs, n_threads), daemon=True)
            process.start()
            theirs.close()
            self._processes.append(process)

    def start_early(self) -> None:
        def start() -> None:
            with suppress(Exception):  # the first task meets it again
                _ = self.client
                self._prepare()

        if not self._dashboard:  # whose address is for the run's log, which is not yet open
            self._in_a_thread(start)

    def _in_a_thread(self, function: Callable[[], None]) -> None:
        thread = threading.Thread(target=function, daemon=True)
        thread.start()
        self._threads.append(thread)

    @contextmanager
    def _cluster(self) -> Iterator["Client"]:
        with local_cluster(0, dashboard=self._dashboard) as client:
            try:
                for pipe in self._pipes:
                    with suppress(BrokenPipeError):  # the fork has died, as `_watch` will say
                        pipe.send((client.cluster.scheduler_address, client.security))  # pyright: ignore[reportOptionalMemberAccess]
                yield client
            finally:
                self._end_forks()

    def _begin(self, client: "Client") -> None:
        self.n_threads = len(self._processes)  # they are still joining
        self._in_a_thread(self._watch)
        self._start_monitor(_ForkMonitor(client, self._patience, self._drop), None)

    def _watch(self) -> None:
        """Stops the run when a fork ends that was not dropped."""
        forks = {process.sentinel: process.pid for process in self._processes}
        while forks and not self._failure:
            for sentinel in wait([*forks]):
                if forks.pop(sentinel) not in self._dropped and not self._failure:  # pyright: ignore[reportArgumentType]
                    self.stop(ClusterError(WORKER_LOST))

    def _drop(self, process_id: int | None) -> None:
        self._dropped.add(process_id)
        for process in self._processes:
            if process.pid == process_id:
                process.kill()

    def _end_forks(self) -> None:
        for process in self._processes:
            process.kill()
        for process in self._processes:
            process.join()

    def close(self) -> None:
        self.stop(StoppedError())
        self._end_forks()
        for thread in self._threads:
            thread.join()
        super().close()

    def _serve(self, pipe: Connection, n_threads: int) -> None:
        """Runs in a fork, until the pipe closes. It does so however the run ends."""
        for each in self._pipes:
            each.close()
        for number in (signal.SIGINT, signal.SIGHUP):  # the terminal's are for the run to act on
            signal.signal(number, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        logging.disable(logging.CRITICAL)
        gc.freeze()  # the run's garbage is not the fork's to finalise, nor its pages to copy
        os.environ["OPENBLAS_NUM_THREADS"] = "1"  # for a copy that a task is the first to load
        tune_the_process.cache_clear()  # an earlier run's threads may have called it
        tune_the_process()
        self._prepare()
        with suppress(EOFError):
            address, keys = pipe.recv()
            threading.Thread(target=_exit_with_run, args=(pipe,), daemon=True).start()
            asyncio.run(_work(address, keys, n_threads))


class _ForkMonitor(WorkerMonitor):
    """Reports only the forks that freeze, since forks have no memory limit and no queue."""

    def __init__(
        self, client: "Client", patience: float | None, kill: Callable[[int | None], None]
    ) -> None:
        super().__init__(client, patience, resubmit=lambda keys: None)
        self._kill = kill

    def _new_worker(self, address: str, name: Any) -> WorkerHealth:
        return WorkerHealth(f"process {name}", process_id=name)

    def _drop(self, address: str) -> None:
        self._kill(self._workers[address].process_id)

    def _longest_wait(self) -> float:
        if self._patience is None:
            return STALL_SECONDS
        return self._patience if self._workers else max(self._patience, JOINING_SECONDS)

    def _no_workers(self, scheduler: str) -> str:
        return f"no worker process has answered for {self._stalled_seconds:.0f} s. {WAKE_THEM}"

    def _tell(self, n_workers: int, n_threads: int, now: float) -> None:
        pass


def _exit_with_run(pipe: Connection) -> None:
    pipe.poll(None)
    os._exit(0)


async def _work(address: str, keys: "Security", n_threads: int) -> None:
    import dask.config
    from distributed import Worker

    dask.config.set(SETTINGS)
    async with Worker(address, name=os.getpid(), **worker_options(keys, n_threads)) as worker:
        send_at_once(worker.batched_stream)
        await worker.finished()
