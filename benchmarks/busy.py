"""Runs a `segvox` command, and prints the CPU seconds spent in kernels and in decoding audio.

usage: busy.py run sgmm --corpus DIR --out DIR

The kernels must be compiled already. NumPy's own loops do not count, nor does hashing or storage.
"""

import atexit
import importlib
import multiprocessing
import os
import pkgutil
import sys
import time
from collections.abc import Callable
from typing import Any

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the command does, before NumPy loads

import soundfile
import soxr
from numba.core.dispatcher import Dispatcher

import segvox.kernels
from segvox.pipeline.cli import main

spent = multiprocessing.Value("d")  # shared with forked workers


def timed(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any, **options: Any) -> Any:
        is_loaded = getattr(function, "signatures", True)  # a first call reads the cache
        began = time.thread_time()
        result = function(*arguments, **options)
        if is_loaded:
            seconds = time.thread_time() - began
            with spent.get_lock():
                spent.value += seconds
        return result

    return call


def time_kernels() -> None:
    for found in pkgutil.walk_packages(segvox.kernels.__path__, "segvox.kernels."):
        importlib.import_module(found.name)
    for module in [each for name, each in sys.modules.items() if name.startswith("segvox.")]:
        for name, value in vars(module).items():
            if isinstance(value, Dispatcher):
                setattr(module, name, timed(value))


if __name__ == "__main__":
    time_kernels()
    soundfile.SoundFile._cdata_io = timed(soundfile.SoundFile._cdata_io)
    soxr.ResampleStream.resample_chunk = timed(soxr.ResampleStream.resample_chunk)
    atexit.register(lambda: print(f"busy {spent.value:.3f}", flush=True))
    main()
