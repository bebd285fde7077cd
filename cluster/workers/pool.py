"""Where tasks run. Tasks meet only in the store, so a map is all that is asked of Dask."""

import pickle
import secrets
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, suppress
from contextvars import copy_context
from itertools import islice
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from ..errors import ClusterError, SegvoxError
from .monitor import WorkerMonitor
from .payloads import Check, shared_payload, task_payload

if TYPE_CHECKING:
    from distributed import Client, Future

Block = TypeVar("Block")
Result = TypeVar("Result")
Connect = Callable[[], AbstractContextManager["Client"]]

SMALLEST_WINDOW = 32  # tasks of one map that the scheduler is given, however few the workers
TASKS_PER_THREAD = 4  # a backlog, which is also what makes an adaptive cluster grow
STOP_SECONDS = 0.5  # how soon a thread that waits for a worker learns that the run has stopped


class StoppedError(SegvoxError):
    """The run is ending, for a reason that is reported elsewhere."""


class Pool(Protocol):
    def map(
        self, label: str, job: Callable[[Block], Result], blocks: Iterable[Block]
    ) -> Iterator[Result]:
        """Yields the job's result for each block, in the order in which they finish."""
        ...

    def require(self, check: Check) -> None:
        """Has each worker in another process pass this before it does any work."""


class InlinePool(Pool):
    """Runs tasks in the calling thread, for work on a recording or two."""

    def map(
        self, label: str, job: Callable[[Block], Result], blocks: Iterable[Block]
    ) -> Iterator[Result]:
        return map(job, blocks)


class DaskPool(Pool):
    """Connects at the first task, so a run that finds everything done starts no cluster."""

    def __init__(self, connect: Connect) -> None:
        self.n_threads = 0
        self._connect = connect
        self._client: Client | None = None
        self._resources = ExitStack()
        self._connecting = threading.Lock()
        self._checks: list[Check] = []
        self._running: dict[object, dict[Future, bytes]] = {}  # each map's tasks and payloads
        self._withdrawn: set[object] = set()  # the keys of tasks taken from paused workers
        self._spans: dict[str, dict[str, Any]] = {}  # the annotations of each label's span
        self._failure: SegvoxError | None = None

    @property
    def client(self) -> "Client":
        with self._connecting:
            if self._client is None and not self._failure:
                try:
                    self._client = self._resources.enter_context(self._connect())
                    self._begin(self._client)
                except SegvoxError as error:
                    self._failure = error
        if self._failure or self._client is None:
            raise self._failure or StoppedError
        return self._client

    def _begin(self, client: "Client") -> None:
        self.n_threads = sum(client.nthreads().values())  # pyright: ignore[reportAttributeAccessIssue]

    def _start_monitor(self, monitor: WorkerMonitor, upkeep: Callable[[], None] | None) -> None:
        """Has a thread look at the workers, after any `upkeep`, until the pool closes."""
        closing = threading.Event()

        def watch() -> None:
            try:
                while not closing.wait(monitor.interval):
                    if upkeep:
                        upkeep()
                    self.n_threads = monitor.look()
            except ClusterError as error:
                self.stop(error)

        # The context says which run's log gets its lines.
        thread = threading.Thread(target=copy_context().run, args=(watch,), daemon=True)
        thread.start()
        self._resources.callback(thread.join, timeout=1)  # lest it submit a job during the close
        self._resources.callback(closing.set)

    def map(
        self, label: str, job: Callable[[Block], Result], blocks: Iterable[Block]
    ) -> Iterator[Result]:
        from distributed import as_completed

        shared = shared_payload(job, self._checks)
        waiting = (task_payload(shared, block) for block in blocks)
        under_way = as_completed(loop=self.client.loop)
        running = self._running[under_way] = {}
        payloads: list[bytes] = []  # begins with those that were taken from paused workers
        try:
            while True:
                payloads += islice(waiting, self._room_beside(len(running) + len(payloads)))
                running.update(submitted := self._submit(label, payloads))
                under_way.update(submitted)
                if self._failure:
                    raise self._failure
                if not running:
                    return
                finished = under_way.next_batch()
                results, withdrawn = self._gather(label, finished)
                payloads = [running[future] for future in withdrawn]
                for future in finished:
                    del running[future]
                yield from results
        finally:
            self._cancel([*self._running.pop(under_way)])

    def _room_beside(self, n_running: int) -> int:
        """Returns how many more tasks to submit.

        Only a window of them is submitted, so the scheduler stays small in a long map.
        """
        window = max(SMALLEST_WINDOW, TASKS_PER_THREAD * self.n_threads // len(self._running))
        return 0 if n_running > window * 3 // 4 else window - n_running

    def _submit(self, label: str, payloads: list[bytes]) -> dict["Future", bytes]:
        import dask
        from distributed import span

        if not payloads:
            return {}
        if label not in self._spans:
            with span(label):
                self._spans[label] = dask.get_annotations()  # pyright: ignore[reportPrivateImportUsage]
        keys = [f"{label}-{secrets.token_hex(16)}" for _ in payloads]
        try:
            with dask.annotate(**self._spans[label]):  # pyright: ignore[reportPrivateImportUsage]
                futures = self.client.map(pickle.loads, payloads, key=keys)
        except Exception as error:
            raise self._explained(label, error) from None
        return dict(zip(futures, payloads, strict=True))

    def _gather(self, label: str, finished: list["Future"]) -> tuple[list[Any], list["Future"]]:
        """Returns the tasks' results, and the tasks that have none because they were withdrawn."""
        while True:
            withdrawn = [future for future in finished if future.key in self._withdrawn]
            kept = [future for future in finished if future not in withdrawn]
            try:
                client = self.client
                return self._wait_for(client, client.gather(kept, asynchronous=True)), withdrawn
            except Exception as error:
                if any(future.key in self._withdrawn for future in kept):
                    continue  # it was withdrawn just as it finished
                if (explained := self._explained(label, error)) is error:
                    raise
                raise explained from None

    def _wait_for(self, client: Any, request: Any) -> Any:
        """Awaits a coroutine on the client's loop. A frozen worker cannot keep it from stopping."""
        import asyncio
        from concurrent.futures import wait

        answer = asyncio.run_coroutine_threadsafe(request, client.loop.asyncio_loop)
        while not wait([answer], timeout=STOP_SECONDS).done:
            if self._failure:
                raise self._failure
        return answer.result()

    def _resubmit(self, keys: Collection[str]) -> None:
        """Withdraws these tasks, whose maps then submit them anew. Other clients' are left."""
        ours = [future for future in self._all_running() if future.key in keys]
        self._withdrawn.update(future.key for future in ours)
        self._cancel(ours)

    def _all_running(self) -> list["Future"]:
        return [future for running in [*self._running.values()] for future in [*running]]

    def _explained(self, label: str, error: Exception) -> Exception:
        """Returns the error to raise for a failed task. A task's own error stays as it is."""
        if isinstance(error, MemoryError):
            return ClusterError(f"{label} ran out of memory. Give each thread more, or use fewer.")
        return self._failure or error

    def stop(self, failure: SegvoxError) -> None:
        """Ends every map, now and later, with this error."""
        self._failure = self._failure or failure
        self._cancel(self._all_running())

    def _cancel(self, futures: list["Future"]) -> None:
        if self._client is not None and futures:
            with suppress(Exception):  # the connection has gone, and the tasks with it
                self._client.cancel(futures)

    def close(self) -> None:
        self.stop(StoppedError())
        if self._connecting.acquire(timeout=1):  # Ctrl-C does not wait for a connection
            self._connecting.release()
        self._resources.close()
