"""Keeping a process no larger than what it holds."""

import ctypes
import sys


def release_freed_memory() -> None:
    """Gives freed memory back to the system.

    glibc keeps what a thread has freed for that thread, so the phases of a run would add up.
    """
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
