"""A cache of compiled kernels, with one checksummed file for each.

Numba's own cache loads the whole compiler to read a kernel, fails on a damaged file or a full
disk, ignores a folder that it cannot write to, and loses its entries when the source moves.
"""

import hashlib
import logging
import pickle
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core import caching, compiler, compiler_lock, registry, serialize
from numba.core.runtime import nrt

from .target import CACHE_FOLDER

_CHECKSUM_SIZE = hashlib.sha256().digest_size
# These are looked up now, so that a Numba without them fails the import and not a kernel's call.
_start_runtime = nrt.rtsys.initialize
_take_apart, _rebuild = compiler.CompileResult._reduce, compiler.CompileResult._rebuild


def start_runtime() -> None:
    with compiler_lock.global_compiler_lock:
        _start_runtime(registry.cpu_target.target_context)


class KernelCache(caching.NullCache):
    """Finds a kernel by its name, its argument types and the text of its file."""

    def __init__(self, function: Any) -> None:
        self._name = f"{function.__module__}.{function.__name__}"
        self._source_hash = hashlib.sha256(Path(function.__code__.co_filename).read_bytes())

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Returns None for a missing or damaged file, which Numba then compiles and saves anew."""
        try:
            content = self._file(sig).read_bytes()
        except OSError:
            return None
        checksum, payload = content[:_CHECKSUM_SIZE], content[_CHECKSUM_SIZE:]
        if hashlib.sha256(payload).digest() != checksum:
            return None
        _start_runtime(target_context)
        return _rebuild(target_context, *pickle.loads(payload))

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:  # the code holds addresses of this process
            return
        payload = serialize.dumps(_take_apart(cres))
        partial = CACHE_FOLDER / f"{uuid.uuid4().hex}.partial"
        try:
            CACHE_FOLDER.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(hashlib.sha256(payload).digest() + payload)
            partial.replace(self._file(sig))
        except OSError as error:
            _warn_once(error.strerror)
            with suppress(OSError):
                partial.unlink()

    def _file(self, argument_types: Any) -> Path:
        digest = self._source_hash.copy()
        digest.update(str(argument_types).encode())
        return CACHE_FOLDER / f"{self._name}-{digest.hexdigest()[:16]}"


@cache
def _warn_once(reason: str) -> None:
    logging.getLogger(__name__).warning(
        f"Compiled kernels cannot be saved in {CACHE_FOLDER} ({reason}), so they are compiled "
        "again at each start. Set NUMBA_CACHE_DIR to a writable folder that has room."
    )
