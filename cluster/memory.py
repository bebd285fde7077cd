"""How much freed memory a process keeps, where its C library is glibc."""

import ctypes
import sys

M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD = -1, -2, -3  # options of `mallopt`
LARGEST_REUSED = 32 << 20  # bytes, which is as far as glibc would raise the limit by itself


def release_freed_memory() -> None:
    """Gives freed memory back to the system.

    glibc keeps what a thread has freed for that thread, so the phases of a run would add up.
    """
    _call("malloc_trim", 0)


def reuse_freed_memory() -> None:
    """Has the process keep freed arrays' memory for the next ones, and not map each afresh.

    This also undoes the `MALLOC_TRIM_THRESHOLD_` with which Dask's nanny starts a worker.
    """
    _call("mallopt", M_MMAP_THRESHOLD, LARGEST_REUSED)
    _call("mallopt", M_TRIM_THRESHOLD, 2 * LARGEST_REUSED)
    # A thread's heaps, of 64 MB each, are unmapped as soon as they are empty unless this is more.
    _call("mallopt", M_TOP_PAD, 3 * LARGEST_REUSED)


def _call(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
