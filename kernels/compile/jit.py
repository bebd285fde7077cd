"""The decorators that compile kernels: at their first call, without the GIL, and into a cache."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

from .target import CACHE_FOLDER, settings

Function = TypeVar("Function", bound=Callable[..., Any])

_configuring = threading.Lock()

if settings.DISABLE_JIT:
    logging.getLogger(__name__).warning(
        "NUMBA_DISABLE_JIT is ignored, because segvox's kernels run only as compiled code."
    )
    settings.DISABLE_JIT = False


def kernel(function: Function, **options: Any) -> Function:
    """Compiles a function at its first call, and again for each new set of argument types."""
    compile_ = numba.njit(nogil=True, error_model="numpy", fastmath={"contract"}, **options)
    compiled: Any = compile_(function)
    try:
        from .cache import KernelCache

        del compiled._cache  # this fails if Numba no longer keeps its cache there
        compiled._cache = KernelCache(function)
    except (ImportError, AttributeError):  # Numba's private parts have changed
        _use_numbas_cache(compiled)
    return cast(Function, compiled)


def _use_numbas_cache(compiled: Any) -> None:
    with _configuring:
        users_folder, settings.CACHE_DIR = settings.CACHE_DIR, str(CACHE_FOLDER)
        with suppress(RuntimeError):  # no folder is writable, so each process compiles
            compiled.enable_caching()
        settings.CACHE_DIR = users_folder


def prepare_for_kernels() -> None:
    """Starts Numba's runtime, for which the first kernel would otherwise wait 25 ms."""
    with suppress(ImportError, AttributeError):  # Numba's private parts have changed
        from .cache import start_runtime

        start_runtime()


def helper(function: Function, **options: Any) -> Function:
    """Compiles a function that only kernels call, for LLVM to inline into them."""
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    compile_ = numba.njit(error_model="numpy", fastmath={"contract"}, **options)
    return cast(Function, compile_(function))


def lean_kernel(function: Function) -> Function:
    """Compiles a kernel that makes no arrays, and so need not count references to its arguments.

    Handing a tuple of arrays to a helper otherwise costs two atomic operations for each.
    """
    return kernel(function, _nrt=False)


def lean_helper(function: Function) -> Function:
    """Compiles a helper of lean kernels."""
    return helper(function, _nrt=False)
