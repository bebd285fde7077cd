"""Where tasks run. Tasks meet only in the store, so a map is all that is asked of Dask."""

import pickle
import secrets
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack
from functools import cache, lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from threadpoolctl import threadpool_limits

from . import plugins
from .errors import SegvoxError

if TYPE_CHECKING:
    from distributed import Client, Future

Block = TypeVar("Block")
Result = TypeVar("Result")

SMALLEST_WINDOW = 64  # tasks handed to the scheduler at once, however few the workers
TASKS_PER_THREAD = 3


class StoppedError(SegvoxError):
    """The run is ending, for a reason that is reported elsewhere."""


class Pool(Protocol):
    def map(
        self, label: str, job: Callable[[Block], Result], blocks: Iterable[Block]
    ) -> Iterator[Result]:
        """The job's result for each block, in the order in which they finish."""
        ...


class InlinePool:
    """Runs tasks in the calling thread, for work on a recording or two."""

    def map(
        self, label: str, job: Callable[[Block], Result], blocks: Iterable[Block]
    ) -> Iterator[Result]:
        return map(job, blocks)


class DaskPool:
    """Connects at the first task, so a run that finds everything done starts no cluster."""

    def __init__(self, connect: Callable[[], AbstractContextManager["Client"]]) -> None:
        self._connect = connect
        self._client: Client | None = None
        self._resources = ExitStack()
        self._connecting = threading.Lock()
        self._running: set[Future] = set()
        self._closed = False

    @property
    def client(self) -> "Client":
        with self._connecting:
            if self._closed:
                raise StoppedError
            if self._client is None:
                self._client = self._resources.enter_context(self._connect())
            return self._client

    def map(
        self, label: str, job: Callable[[Block], Result], blocks: Iterable[Block]
    ) -> Iterator[Result]:
        from distributed import as_completed

        parcel = pickle.dumps((plugins.loaded(), pickle.dumps(job)))
        waiting = iter(blocks)
        under_way = as_completed(loop=self.client.loop)
        while True:
            under_way.update(self._submit(label, parcel, waiting, under_way.count()))
            if under_way.is_empty():
                return
            finished = under_way.next_batch()
            self._running.difference_update(finished)
            yield from self.client.gather(finished)  # pyright: ignore[reportReturnType, reportGeneralTypeIssues]

    def _submit(
        self, label: str, parcel: bytes, waiting: Iterator[Any], n_under_way: int
    ) -> list["Future"]:
        """Tops up a window of tasks, which keeps the scheduler small however long the map is."""
        window = SMALLEST_WINDOW
        if n_under_way >= window // 2:
            return []
        # Dask would search plain containers for futures, item by item.
        blocks = [pickle.dumps(block) for block in islice(waiting, window - n_under_way)]
        keys = [f"{label}-{secrets.token_hex(16)}" for _ in blocks]
        futures = self.client.map(_run, blocks, key=keys, parcel=parcel) if blocks else []
        self._running.update(futures)
        return futures

    def close(self) -> None:
        with self._connecting:
            self._closed = True
            if self._client is not None and self._running:
                self._client.cancel(list(self._running))
            self._resources.close()


def _run(block: bytes, parcel: bytes) -> Any:
    return _unpack(parcel)(pickle.loads(block))


@lru_cache(maxsize=8)
def _unpack(parcel: bytes) -> Callable[[Any], Any]:
    """A worker keeps its latest jobs, and with them the models that they have loaded."""
    _limit_blas()
    sources, job = pickle.loads(parcel)
    for filename, source in sources:
        plugins.load(filename, source)
    return pickle.loads(job)


@cache
def _limit_blas() -> None:
    # Tasks fill the cores already, and a product's bits change with the number of threads.
    threadpool_limits(1)
