"""What users call from Python. docs/api.md describes each name; all else may change.

A failure that segvox can explain is a `SegvoxError`, whose message says what is wrong, where, and
how to mend it. An `InputError` is a wrong call, recipe, table or recording. A `StorageError` is a
disk or server that cannot be read or written, and a `ClusterError` is a scheduler or worker that is
missing or lost. After those two, the same call may succeed later, and a run resumes.

>>> try:
...     run("sgm", "corpus", "my-run")
... except InputError as error:
...     print(error.exit_status, error)
2 sgm is neither a file nor a built-in recipe. Did you mean `sgmm`?
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ..cluster.errors import ClusterError, InputError, SegvoxError, StorageError
from .api import run

if TYPE_CHECKING:
    from .outside import evaluate
    from .system import System
    from .workbench.models import SegmentalGMM, SpeakerModel
    from .workbench.opened import Run, open_run

__all__ = [
    "ClusterError",
    "InputError",
    "Run",
    "SegmentalGMM",
    "SegvoxError",
    "SpeakerModel",
    "StorageError",
    "System",
    "evaluate",
    "open_run",
    "run",
]
_MODULES = {
    "System": ".system",
    "evaluate": ".outside",
    "open_run": ".workbench.opened",
    "Run": ".workbench.opened",
    "SegmentalGMM": ".workbench.models",
    "SpeakerModel": ".workbench.models",
}


def __getattr__(name: str) -> Any:
    """Imports the heavy names when they are first used, since every command comes by here."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
