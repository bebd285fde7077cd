"""A task as it travels: bytes that `pickle.loads` runs.

So the scheduler needs no segvox, and a worker without it fails the task instead of closing down.
"""

import copy
import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from .. import plugins
from ..errors import SegvoxError
from ..memory import reuse_freed_memory
from ..process_settings import limit_blas_for_tasks

Check = Callable[[], None]  # raises SegvoxError on a worker that cannot take part


class EnvironmentMismatchError(SegvoxError):
    """A worker failed a check. It is for the client to find out which one."""


@dataclass(frozen=True)
class _Call:
    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.function, self.arguments


def shared_payload(job: Callable[[Any], Any], checks: Sequence[Check]) -> bytes:
    """Pickles what a map's tasks share. Each part is loaded once those before it are in order."""
    return pickle.dumps((tuple(map(pickle.dumps, checks)), plugins.loaded(), pickle.dumps(job)))


def task_payload(shared: bytes, block: Any) -> bytes:
    return pickle.dumps(_Call(_run, (shared, pickle.dumps(block))))


def _run(shared: bytes, block: bytes) -> bytes:
    """Returns bytes too, since Dask would walk through a result to weigh it and to send it."""
    try:
        return pickle.dumps(_unpack(shared)(pickle.loads(block)))
    except SegvoxError as error:
        failure = copy.copy(error)  # without its causes, which may not pickle
    raise failure


@lru_cache(maxsize=8)
def _unpack(shared: bytes) -> Callable[[Any], Any]:
    """Loads a job.

    A worker keeps its latest jobs, and with them the models that they have loaded.
    """
    checks, sources, job = pickle.loads(shared)
    for check in checks:
        _run_check(check)
    for plugin in sources:
        plugins.install(plugin)
    tune_the_process()
    return pickle.loads(job)


@lru_cache(maxsize=64)
def _run_check(check: bytes) -> None:
    """Runs once on each worker, so also on those that join a run under way."""
    try:
        pickle.loads(check)()
    except SegvoxError as error:
        raise EnvironmentMismatchError(str(error)) from None


@cache
def tune_the_process() -> None:
    limit_blas_for_tasks()
    reuse_freed_memory()
