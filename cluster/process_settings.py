"""Settings of the whole process, such as BLAS's and Dask's, that runs in several threads share."""

import gc
import logging
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from typing import Any

from threadpoolctl import threadpool_limits

# This is more than a run imports. Searching those for garbage took a quarter of its start.
OBJECTS_BETWEEN_COLLECTIONS = 400_000
# Beside a busy thread, each of Dask's messages would otherwise wait 5 ms for the GIL.
SWITCH_SECONDS = 0.0005

Change = Callable[[], AbstractContextManager[Any]]


class SharedSettings:
    """Undoes all changes, latest first, when the last thread that needs any of them has finished.

    A thread that undid its own would restore what it had found, which may be another's change.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._changes = ExitStack()
        self._n_users = 0

    @contextmanager
    def changed(self, change: Change) -> Iterator[None]:
        with self._lock:
            self._changes.enter_context(change())
            self._n_users += 1
        try:
            yield
        finally:
            with self._lock:
                self._n_users -= 1
                if not self._n_users:
                    self._changes.close()

    def add(self, change: Change) -> None:
        """Makes a change that is undone with the others, or never if the process has no run."""
        with self._lock:
            self._changes.enter_context(change())


_blas, _dask, _interpreter = SharedSettings(), SharedSettings(), SharedSettings()
# Tasks fill the cores already, and a product's bits change with the number of threads.
_limit_blas = partial(threadpool_limits, 1)


def one_blas_thread() -> AbstractContextManager[None]:
    """Limits BLAS to one thread within the block."""
    return _blas.changed(_limit_blas)


def limit_blas_for_tasks() -> None:
    """Limits BLAS on a worker. One in the client's process gets its threads back after the run."""
    _blas.add(_limit_blas)


def tuned_interpreter() -> AbstractContextManager[None]:
    """Has Python look for garbage seldom, and switch threads often, within the block."""
    return _interpreter.changed(_tuned)


@contextmanager
def _tuned() -> Iterator[None]:
    thresholds, interval = gc.get_threshold(), sys.getswitchinterval()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    sys.setswitchinterval(SWITCH_SECONDS)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        sys.setswitchinterval(interval)


def dask_settings(settings: dict[str, Any]) -> AbstractContextManager[None]:
    """Changes Dask's configuration within the block."""
    import dask.config

    return _dask.changed(lambda: dask.config.set(settings))


def silent_dask() -> AbstractContextManager[None]:
    """Keeps Dask's own log lines off the terminal within the block."""
    from distributed.utils import silence_logging_cmgr

    return _dask.changed(lambda: silence_logging_cmgr(logging.CRITICAL))
