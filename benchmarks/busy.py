"""Runs a `segvox` command, and prints the CPU seconds spent in kernels and in decoding audio.

usage: busy.py run sgmm --corpus DIR --out DIR

The kernels must be compiled already. NumPy's own loops do not count, nor does hashing or storage.
"""

import atexit
import multiprocessing
import os
import time
from collections.abc import Callable
from typing import Any

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the command does, before NumPy loads

import soundfile
import soxr
from numba.core.dispatcher import Dispatcher

from segvox.pipeline.cli import main

spent = multiprocessing.Value("d")  # shared with forked workers


def timed(method: Callable[..., Any]) -> Callable[..., Any]:
    def call(self: Any, *arguments: Any, **options: Any) -> Any:
        n_loaded = len(getattr(self, "overloads", ()))
        began = time.thread_time()
        result = method(self, *arguments, **options)
        seconds = time.thread_time() - began
        if len(getattr(self, "overloads", ())) == n_loaded:  # or the call also read the cache
            with spent.get_lock():
                spent.value += seconds
        return result

    return call


if __name__ == "__main__":
    # Every call from Python to a kernel passes here, and none from one kernel to another.
    Dispatcher.__call__ = timed(Dispatcher.__call__)
    soundfile.SoundFile._cdata_io = timed(soundfile.SoundFile._cdata_io)
    soxr.ResampleStream.resample_chunk = timed(soxr.ResampleStream.resample_chunk)
    atexit.register(lambda: print(f"busy {spent.get_obj().value:.3f}", flush=True))
    main()
