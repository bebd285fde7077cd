"""What users call from Python. docs/api.md describes each name; all else may change.

The names are imported when they are first used, because every command imports this package.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ..cluster.errors import ClusterError, InputError, SegvoxError, StorageError
from .api import run

if TYPE_CHECKING:
    from .outside import evaluate
    from .system import System

__all__ = ["ClusterError", "InputError", "SegvoxError", "StorageError", "System", "evaluate", "run"]
_MODULES = {"System": ".system", "evaluate": ".outside"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
