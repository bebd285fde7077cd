"""Where tasks run. Tasks meet only in the store, so a map is all that is asked of Dask."""

import pickle
import secrets
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, suppress
from itertools import islice
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from .errands import Check, errand, outcome, parcel_of
from .errors import ClusterError, SegvoxError

if TYPE_CHECKING:
    from distributed import Client, Future

Block = TypeVar("Block")
Result = TypeVar("Result")
Connect = Callable[[], AbstractContextManager["Client"]]

SMALLEST_WINDOW = 32  # tasks of one map that the scheduler is given, however few the workers
TASKS_PER_THREAD = 4  # a backlog, which is also what makes an adaptive cluster grow


class StoppedError(SegvoxError):
    """The run is ending, for a reason that is reported elsewhere."""


class Pool(Protocol):
    def map(
        self, label: str, job: Callable[[Block], Result], blocks: Iterable[Block]
    ) -> Iterator[Result]:
        """The job's result for each block, in the order in which they finish."""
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
        self._running: dict[object, set[Future]] = {}  # by map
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

    def map(
        self, label: str, job: Callable[[Block], Result], blocks: Iterable[Block]
    ) -> Iterator[Result]:
        from distributed import as_completed

        parcel = parcel_of(job, self._checks)
        waiting = (errand(parcel, block) for block in blocks)
        under_way = as_completed(loop=self.client.loop)
        running = self._running[under_way] = set()
        try:
            while True:
                running.update(submitted := self._top_up(label, waiting, len(running)))
                under_way.update(submitted)
                if self._failure:
                    raise self._failure
                if not running:
                    return
                finished = under_way.next_batch()
                returned = self._gather(label, finished)
                running.difference_update(finished)
                yield from returned
        finally:
            self._cancel(self._running.pop(under_way))

    def _top_up(self, label: str, waiting: Iterator[bytes], n_running: int) -> list["Future"]:
        """Keeps a window of tasks submitted, so the scheduler stays small however long the map."""
        window = max(SMALLEST_WINDOW, TASKS_PER_THREAD * self.n_threads // len(self._running))
        if n_running > window * 3 // 4 or not (errands := [*islice(waiting, window - n_running)]):
            return []
        keys = [f"{label}-{secrets.token_hex(16)}" for _ in errands]
        try:
            return self.client.map(pickle.loads, errands, key=keys)
        except Exception as error:
            raise self._explained(label, error) from None

    def _gather(self, label: str, finished: list["Future"]) -> list[Any]:
        try:
            returned: Any = self.client.gather(finished)
            return [*map(outcome, returned)]
        except Exception as error:
            if (explained := self._explained(label, error)) is error:
                raise
            raise explained from None

    def _explained(self, label: str, error: Exception) -> Exception:
        """A task's own error stays as it is."""
        if isinstance(error, MemoryError):
            return ClusterError(f"{label} ran out of memory. Give each thread more, or use fewer.")
        return self._failure or error

    def stop(self, failure: SegvoxError) -> None:
        """Ends every map, now and later, with this error."""
        self._failure = self._failure or failure
        for running in [*self._running.values()]:
            self._cancel(running)

    def _cancel(self, futures: set["Future"]) -> None:
        if self._client is not None and futures:
            with suppress(Exception):  # the connection has gone, and the tasks with it
                self._client.cancel([*futures])

    def close(self) -> None:
        self.stop(StoppedError())
        if self._connecting.acquire(timeout=1):  # Ctrl-C does not wait for a connection
            self._connecting.release()
        self._resources.close()
