"""Whether this process may fork. Another thread's locks would stay held in the fork."""

import multiprocessing
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil

DASKS_THREAD = "Dask-Offload"  # which outlives the cluster that first needed it


def made_ready_to_fork(*, owns_process: bool) -> bool:
    """Ends what an earlier run has left, and tells whether it is then safe to fork.

    Outside Linux, the system's libraries do not allow it. In the process of a user's program,
    libraries such as PyTorch may have threads that Python does not know of.
    """
    if sys.platform != "linux" or multiprocessing.current_process().daemon:
        return False
    if [each.name.partition("_")[0] for each in threading.enumerate()[1:]] == [DASKS_THREAD]:
        _end_dasks_thread()
    return threading.active_count() == 1 and (owns_process or not _has_native_threads())


def _end_dasks_thread() -> None:
    from distributed import utils

    with suppress(AttributeError):  # Dask's private parts have changed
        utils._offload_executor.shutdown()
        utils._offload_executor = ThreadPoolExecutor(1, thread_name_prefix=DASKS_THREAD)


def _has_native_threads() -> bool:
    """Counts them after a trial fork, at which libraries that allow for forks end their threads."""
    if psutil.Process().num_threads() > 1:
        trial = multiprocessing.get_context("fork").Process(target=os._exit, args=(0,))
        trial.start()
        trial.join()
    return psutil.Process().num_threads() > 1
