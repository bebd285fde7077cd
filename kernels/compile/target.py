"""The processor that kernels are compiled for, and the folder in which they are cached."""

import hashlib
import os
import sys
from pathlib import Path
from typing import Any, cast

import numba
from llvmlite import binding

# A cached kernel is found by the text of its own file and of these, whose compiled code and
# constants go into the kernels of other files.
SHARED_FILES = ("compile/*.py", "emissions.py", "mixture/*.py")

settings = cast(Any, numba).config


def cpu_features() -> str:
    """Returns the features that kernels are compiled for, such as "+avx2,-avx512f"."""
    if settings.CPU_FEATURES is None:
        return binding.get_host_cpu_features().flatten()
    return settings.CPU_FEATURES


def _cache_folder() -> Path:
    # Homes are shared on clusters, so each type of processor has a folder of its own.
    processor = settings.CPU_NAME or binding.get_host_cpu_name(), cpu_features()
    compiler = sys.implementation.cache_tag, numba.__version__, settings.BOUNDSCHECK
    digest = hashlib.sha256(repr((binding.get_process_triple(), processor, compiler)).encode())
    for pattern in SHARED_FILES:
        for file in sorted(Path(__file__).parent.parent.glob(pattern)):
            digest.update(file.read_bytes())
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(os.environ.get("NUMBA_CACHE_DIR") or Path(home, "segvox"), digest.hexdigest()[:16])


CACHE_FOLDER = _cache_folder()
IS_FIRST_USE = not os.access(CACHE_FOLDER, os.R_OK)
