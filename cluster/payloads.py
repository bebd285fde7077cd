"""A task as it travels: bytes that `pickle.loads` runs.

So the scheduler needs no segvox, and a worker without it fails the task instead of closing down.
"""

import copy
import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from . import plugins
from .errors import SegvoxError

Check = Callable[[], None]  # raises SegvoxError on a worker that cannot take part


class UnfitError(SegvoxError):
    """A worker failed a check. It is for the client to find out which one."""


@dataclass(frozen=True)
class _Call:
    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.function, self.arguments


def parcel_of(job: Callable[[Any], Any], checks: Sequence[Check]) -> bytes:
    """What the tasks of one map share. Each part is unpickled once those before it are in order."""
    return pickle.dumps((tuple(map(pickle.dumps, checks)), plugins.loaded(), pickle.dumps(job)))


def errand(parcel: bytes, block: Any) -> bytes:
    return pickle.dumps(_Call(_run, (parcel, pickle.dumps(block))))


def outcome(returned: Any) -> Any:
    """What an errand returned, unless that is one of our errors."""
    if isinstance(returned, SegvoxError):
        raise returned
    return returned


def _run(parcel: bytes, block: bytes) -> Any:
    try:
        return _unpack(parcel)(pickle.loads(block))
    except SegvoxError as error:
        # Not raised, or the worker would log the task's arguments. The copy leaves the error's
        # causes behind, which may not pickle.
        return copy.copy(error)


@lru_cache(maxsize=8)
def _unpack(parcel: bytes) -> Callable[[Any], Any]:
    """A worker keeps its latest jobs, and with them the models that they have loaded."""
    checks, sources, job = pickle.loads(parcel)
    for check in checks:
        _pass(check)
    for filename, source in sources:
        plugins.load(filename, source)
    _tune_the_process()
    return pickle.loads(job)


@lru_cache(maxsize=64)
def _pass(check: bytes) -> None:
    """Once on each worker, so also on those that join a run under way."""
    try:
        pickle.loads(check)()
    except SegvoxError as error:
        raise UnfitError(str(error)) from None


@cache
def _tune_the_process() -> None:
    # Tasks fill the cores already, and a product's bits change with the number of threads.
    threadpool_limits(1)
    # Once glibc has freed a block this large, it keeps smaller ones rather than map them afresh.
    np.empty(16 << 20, np.uint8)
