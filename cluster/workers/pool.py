"""Where tasks run. Tasks meet only in the store, so a map is all that is asked of Dask."""

import pickle
import secrets
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent import futures
from contextlib import AbstractContextManager, ExitStack, suppress
from contextvars import copy_context
from itertools import islice
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from ..errors import ClusterError, SegvoxError
from ..process_settings import dask_settings
from .monitor import WorkerMonitor
from .payloads import Check, shared_payload, task_payload

if TYPE_CHECKING:
    from distributed import Client, Future

Block = TypeVar("Block")
Result = TypeVar("Result")
Connect = Callable[[], AbstractContextManager["Client"]]

USUAL_WINDOW = 32  # tasks of one map that the scheduler is given, however few the workers
WINDOW_BYTES = 8 << 20  # which makes that fewer, since each task is held in several copies
TASKS_PER_THREAD = 4  # a backlog, which is also what makes an adaptive cluster grow
STOP_SECONDS = 0.5  # how soon a thread that waits for a worker learns that the run has stopped
# A window for many workers is large by design, and Dask's advice about it is not for our users.
NO_WARNING_OF_SIZE = {"distributed.admin.large-graph-warning-threshold": "1 TB"}


class StoppedError(SegvoxError):
    """The run is ending, for a reason that is reported elsewhere."""


class _Task(NamedTuple):
    future: "Future"
    payload: bytes


_Answer = futures.Future[Any]  # to a request on the client's loop, such as for a task's result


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
        self._running: dict[object, dict[_Answer, _Task]] = {}  # by map
        self._withdrawn: set[object] = set()  # the keys of tasks taken from paused workers
        self._spans: dict[str, dict[str, Any]] = {}  # the annotations of each label's span
        self._failure: SegvoxError | None = None

    @property
    def client(self) -> "Client":
        with self._connecting:
            if self._client is None and not self._failure:
                try:
                    self._client = self._resources.enter_context(self._connect())
                    self._resources.enter_context(dask_settings(NO_WARNING_OF_SIZE))
                    self._begin(self._client)
                except SegvoxError as error:
                    self._failure = error
        if self._failure or self._client is None:
            raise self._failure or StoppedError
        return self._client

    def start_early(self) -> None:
        """Hears that there will be tasks. A pool that starts quickly and quietly may do so now."""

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
        shared = shared_payload(job, self._checks)
        waiting = (task_payload(shared, block) for block in blocks)
        client, answered = self.client, SimpleQueue[_Answer]()
        running = self._running[answered] = {}
        payloads = [*islice(waiting, 1)]  # later begins with those taken from paused workers
        n_bytes = sum(map(len, payloads))
        try:
            while True:
                room = self._room_beside(len(running) + len(payloads), n_bytes)
                payloads += islice(waiting, room)
                for answer, task in self._submit(client, label, payloads).items():
                    running[answer] = task
                    answer.add_done_callback(answered.put)
                if self._failure:
                    raise self._failure
                if not running:
                    return
                answer = self._next_of(answered)
                task, payloads = running.pop(answer), []
                if task.future.key in self._withdrawn:
                    payloads.append(task.payload)
                else:
                    yield self._result(label, answer)
        finally:
            self._cancel([task.future for task in self._running.pop(answered).values()])

    def _room_beside(self, n_running: int, n_bytes: int) -> int:
        """Returns how many more tasks to submit, of about so many bytes each.

        Only a window of them is submitted, so the scheduler stays small in a long map.
        """
        usual = min(USUAL_WINDOW, max(WINDOW_BYTES // max(n_bytes, 1), TASKS_PER_THREAD))
        window = max(usual, TASKS_PER_THREAD * self.n_threads // len(self._running))
        return 0 if n_running > window * 3 // 4 else window - n_running

    def _submit(self, client: Any, label: str, payloads: list[bytes]) -> dict[_Answer, _Task]:
        """Sends out tasks, whose results the client's loop then fetches as they finish."""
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
                # Dask would hash the payloads of pure tasks, although they have their keys.
                sent = client.map(pickle.loads, payloads, key=keys, pure=False)
            return {
                _ask(client, client.gather(future, asynchronous=True)): _Task(future, payload)
                for future, payload in zip(sent, payloads, strict=True)
            }
        except Exception as error:
            raise self._explained(label, error) from None

    def _result(self, label: str, answer: _Answer) -> Any:
        try:
            return pickle.loads(answer.result())
        except Exception as error:
            if (explained := self._explained(label, error)) is error:
                raise
            raise explained from None

    def _wait_for(self, client: "Client", request: Any) -> Any:
        """Awaits a coroutine on the client's loop."""
        answered = SimpleQueue[_Answer]()
        _ask(client, request).add_done_callback(answered.put)
        return self._next_of(answered).result()

    def _next_of(self, answered: SimpleQueue[_Answer]) -> _Answer:
        """Waits for an answer. A frozen worker cannot keep the run from stopping."""
        while not self._failure:
            with suppress(Empty):
                return answered.get(timeout=STOP_SECONDS)
        raise self._failure

    def _resubmit(self, keys: Collection[str]) -> None:
        """Withdraws these tasks, whose maps then submit them anew. Other clients' are left."""
        ours = [future for future in self._all_running() if future.key in keys]
        self._withdrawn.update(future.key for future in ours)
        self._cancel(ours)

    def _all_running(self) -> list["Future"]:
        return [task.future for tasks in [*self._running.values()] for task in [*tasks.values()]]

    def _explained(self, label: str, error: Exception) -> Exception:
        """Returns the error to raise for a failed task. A task's own error stays as it is."""
        if isinstance(error, MemoryError):
            return ClusterError(f"{label} ran out of memory. Give each thread more, or use fewer.")
        return self._failure or error

    def stop(self, failure: SegvoxError) -> None:
        """Ends every map, now and later, with this error."""
        self._failure = self._failure or failure
        self._cancel(self._all_running())

    def _cancel(self, tasks: list["Future"]) -> None:
        if self._client is not None and tasks:
            with suppress(Exception):  # the connection has gone, and the tasks with it
                self._client.cancel(tasks)

    def close(self) -> None:
        self.stop(StoppedError())
        if self._connecting.acquire(timeout=1):  # Ctrl-C does not wait for a connection
            self._connecting.release()
        self._resources.close()


def _ask(client: Any, request: Any) -> _Answer:
    import asyncio

    return asyncio.run_coroutine_threadsafe(request, client.loop.asyncio_loop)
